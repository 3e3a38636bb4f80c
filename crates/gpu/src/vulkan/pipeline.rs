//! A shader, as the driver has compiled it.

use std::ffi::CString;

use ash::vk;
use tilery_schedule::scalar_words;

use super::{Gpu, failed};
use crate::shader::{Entry, Shaders};

pub(crate) struct Pipeline {
    gpu: &'static Gpu,
    pub entry: Entry,
    pub(super) set_layout: vk::DescriptorSetLayout,
    pub(super) layout: vk::PipelineLayout,
    pub(super) handle: vk::Pipeline,
}

impl Pipeline {
    /// Of the only entry point of `shaders`.
    pub fn new(gpu: &'static Gpu, mut shaders: Shaders) -> Result<Pipeline, String> {
        let (entry, device, limits) = (shaders.entries.swap_remove(0), &gpu.device, &gpu.limits);
        if let Some((_, feature)) = gpu.lacks.iter().find(|lack| shaders.capabilities.contains(&lack.0)) {
            return Err(format!("the kernel needs the feature {feature}, which {} lacks", gpu.name));
        }
        let buffers = entry.buffers.len() as u32 + 1;
        let bytes = entry.dispatch.scalars.iter().map(|&ty| 4 * scalar_words(ty) as u32).sum();
        let needs = [
            (buffers, limits.max_per_stage_descriptor_storage_buffers, "buffers (maxPerStageDescriptorStorageBuffers)"),
            (bytes, limits.max_push_constants_size, "bytes of scalars (maxPushConstantsSize)"),
        ];
        if let Some((needed, most, what)) = needs.into_iter().find(|need| need.0 > need.1) {
            return Err(format!("the kernel takes {needed} {what}, but {} allows {most}", gpu.name));
        }
        let binding = |number| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(number).descriptor_count(1);
            binding.descriptor_type(vk::DescriptorType::STORAGE_BUFFER).stage_flags(vk::ShaderStageFlags::COMPUTE)
        };
        let bindings: Vec<_> = (0..buffers).map(binding).collect();
        let pushed = Vec::from_iter(
            (bytes > 0)
                .then(|| vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE).size(bytes)),
        );
        let name = CString::new(entry.name.as_str()).expect("a kernel's name has no zero byte");
        let (set_layout, layout, handle) = Default::default();
        let (mut new, failed) = (Pipeline { gpu, entry, set_layout, layout, handle }, failed("compile the kernel"));
        // SAFETY: the module is valid, its interface is these bindings and constants, and the device has all that it
        // needs. An early return frees what was made.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            new.set_layout = device.create_descriptor_set_layout(&info, None).map_err(&failed)?;
            let sets = [new.set_layout];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&pushed);
            new.layout = device.create_pipeline_layout(&info, None).map_err(&failed)?;
            let module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&shaders.words), None)
                .map_err(&failed)?;
            let mut stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(&name);
            if shaders.capabilities.contains(&"CooperativeMatrixKHR") {
                stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
            }
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(new.layout);
            let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            device.destroy_shader_module(module, None);
            new.handle = made.map_err(|error| failed(error.1))?[0];
        }
        Ok(new)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: commands run only while their queue is being flushed. Null handles are allowed.
        unsafe {
            self.gpu.device.destroy_pipeline(self.handle, None);
            self.gpu.device.destroy_pipeline_layout(self.layout, None);
            self.gpu.device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
