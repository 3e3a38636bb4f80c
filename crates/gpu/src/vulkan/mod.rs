//! The driver: finding a device, and what it can do. Errors are sentences for the user.

mod memory;
mod pipeline;
mod queue;
mod recording;

pub(crate) use memory::{Buffer, Place};
pub(crate) use pipeline::Pipeline;
pub(crate) use queue::Queue;

use std::ffi::CStr;
use std::sync::{LazyLock, Mutex};

use ash::vk;
use tilery_schedule::Device;

use crate::shader::PORTABLE;

/// Part of the name of the device to use.
const CHOICE: &str = "TILERY_VULKAN_DEVICE";

/// An open device. There is one for the life of the process, as opening one takes long.
pub struct Gpu {
    pub name: String,
    /// What the scheduler is told.
    pub description: Device,
    pub(crate) limits: vk::PhysicalDeviceLimits,
    /// The execution modes for floats that it has, each with a width.
    pub(crate) float_modes: Vec<(&'static str, i64)>,
    /// The capabilities of SPIR-V that it lacks, each with the name of Vulkan's feature.
    lacks: Vec<(&'static str, &'static str)>,
    memory: vk::PhysicalDeviceMemoryProperties,
    /// Whether the host reads and writes its memory at full speed.
    pub(crate) shares_memory: bool,
    device: ash::Device,
    family: u32,
    queue: Mutex<vk::Queue>,
    /// Keeps the library loaded.
    _entry: ash::Entry,
}

fn failed(what: &str) -> impl Fn(vk::Result) -> String {
    move |error| format!("Vulkan cannot {what}: {error}")
}

impl Gpu {
    /// The most capable device, or the one that `TILERY_VULKAN_DEVICE` names.
    pub fn get() -> Result<&'static Gpu, String> {
        // SAFETY: the library is Vulkan's loader, and `open` follows the rules of its functions.
        static GPU: LazyLock<Result<Gpu, String>> = LazyLock::new(|| unsafe { Gpu::open() });
        GPU.as_ref().map_err(String::clone)
    }

    /// # Safety
    ///
    /// The library that the system calls Vulkan's loader must be that.
    unsafe fn open() -> Result<Gpu, String> {
        // SAFETY: each handle comes from the call before, and each structure outlives the call that takes it. No
        // structure or function of a version or an extension is used unless the device has that.
        unsafe {
            let entry = ash::Entry::load().map_err(|error| format!("Vulkan's loader is not installed: {error}"))?;
            let application =
                vk::ApplicationInfo::default().application_name(c"tilery").api_version(vk::API_VERSION_1_3);
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None);
            let instance = instance.map_err(|error| format!("no Vulkan driver could be started: {error}"))?;
            let (physical, family) = choose(&instance)?;
            let (mut first, mut second) =
                (vk::PhysicalDeviceVulkan11Properties::default(), vk::PhysicalDeviceVulkan12Properties::default());
            let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut first).push_next(&mut second);
            instance.get_physical_device_properties2(physical, &mut all);
            let properties = all.properties;
            let (mut storage, mut newer) =
                (vk::PhysicalDeviceVulkan11Features::default(), vk::PhysicalDeviceVulkan12Features::default());
            let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut storage).push_next(&mut newer);
            instance.get_physical_device_features2(physical, &mut all);
            let basic = all.features;
            let has_matrices = properties.api_version >= vk::API_VERSION_1_3
                && [newer.shader_float16, newer.vulkan_memory_model] == [vk::TRUE; 2]
                && matches!(first.subgroup_size, 32 | 64)
                && multiplies_halves(&entry, &instance, physical);
            let features = [
                ("Float64", "shaderFloat64", basic.shader_float64),
                ("Int64", "shaderInt64", basic.shader_int64),
                ("Int16", "shaderInt16", basic.shader_int16),
                ("Int8", "shaderInt8", newer.shader_int8),
                ("StorageBuffer16BitAccess", "storageBuffer16BitAccess", storage.storage_buffer16_bit_access),
                ("StorageBuffer8BitAccess", "storageBuffer8BitAccess", newer.storage_buffer8_bit_access),
            ];
            let [float64, int64, int16, int8, storage16, storage8] = features.map(|feature| feature.2 == vk::TRUE);
            let basic =
                vk::PhysicalDeviceFeatures::default().shader_float64(float64).shader_int64(int64).shader_int16(int16);
            let mut storage = vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(storage16);
            let mut newer = vk::PhysicalDeviceVulkan12Features::default()
                .shader_int8(int8)
                .storage_buffer8_bit_access(storage8)
                .shader_float16(has_matrices)
                .vulkan_memory_model(has_matrices);
            let mut matrices = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(true);
            let mut subgroups = vk::PhysicalDeviceVulkan13Features::default().compute_full_subgroups(true);
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let extensions = [ash::khr::cooperative_matrix::NAME.as_ptr()];
            let mut wanted = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_features(&basic)
                .push_next(&mut storage)
                .push_next(&mut newer);
            if has_matrices {
                wanted = wanted.enabled_extension_names(&extensions).push_next(&mut matrices).push_next(&mut subgroups);
            }
            let device = instance.create_device(physical, &wanted, None).map_err(failed("open the device"))?;
            let (limits, is_processor) = (properties.limits, properties.device_type == vk::PhysicalDeviceType::CPU);
            let largest = u64::from(limits.max_storage_buffer_range).min(first.max_memory_allocation_size);
            let multiprocessors = multiprocessors(&instance, physical).unwrap_or(PORTABLE.multiprocessors);
            let description = Device {
                workgroup: if is_processor { 64 } else { PORTABLE.workgroup },
                enough_threads: if is_processor {
                    128
                } else {
                    PORTABLE.enough_threads / PORTABLE.multiprocessors * multiprocessors
                },
                multiprocessors,
                is_hardware: !is_processor,
                shared_bytes: limits.max_compute_shared_memory_size.into(),
                matrix_subgroup: has_matrices.then_some(first.subgroup_size.into()),
                most_trips: (second.driver_id == vk::DriverId::MESA_LLVMPIPE).then_some(65_535),
                buffer_bytes: 1 << largest.ilog2().min(30),
                ..PORTABLE
            };
            Ok(Gpu {
                name: name_of(&properties),
                description,
                limits,
                float_modes: float_modes(&second),
                lacks: features
                    .into_iter()
                    .filter(|feature| feature.2 != vk::TRUE)
                    .map(|feature| (feature.0, feature.1))
                    .collect(),
                memory: instance.get_physical_device_memory_properties(physical),
                shares_memory: is_processor || properties.device_type == vk::PhysicalDeviceType::INTEGRATED_GPU,
                queue: Mutex::new(device.get_device_queue(family, 0)),
                device,
                family,
                _entry: entry,
            })
        }
    }
}

fn name_of(properties: &vk::PhysicalDeviceProperties) -> String {
    properties.device_name_as_c_str().map_or("a device".into(), |name| name.to_string_lossy().into_owned())
}

/// A device, and a family of its queues that computes.
fn choose(instance: &ash::Instance) -> Result<(vk::PhysicalDevice, u32), String> {
    use vk::PhysicalDeviceType as Kind;
    let wanted = std::env::var(CHOICE).unwrap_or_default().to_lowercase();
    // SAFETY: the instance is alive.
    let devices = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
    // SAFETY: the devices are the instance's.
    let describe = |device| unsafe {
        (
            device,
            instance.get_physical_device_properties(device),
            instance.get_physical_device_queue_family_properties(device),
        )
    };
    let devices: Vec<_> = devices.into_iter().map(describe).collect();
    let usable = devices.iter().filter_map(|(device, properties, families)| {
        let family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))?;
        let rank = [Kind::CPU, Kind::VIRTUAL_GPU, Kind::INTEGRATED_GPU, Kind::DISCRETE_GPU]
            .iter()
            .position(|&kind| kind == properties.device_type);
        let fits =
            properties.api_version >= vk::API_VERSION_1_2 && name_of(properties).to_lowercase().contains(&wanted);
        fits.then_some((rank, *device, family as u32))
    });
    usable.min_by_key(|found| std::cmp::Reverse(found.0)).map(|found| (found.1, found.2)).ok_or_else(|| {
        let names: Vec<String> = devices.iter().map(|device| name_of(&device.1)).collect();
        let named =
            if wanted.is_empty() { String::new() } else { format!(" whose name has '{wanted}', as {CHOICE} asks") };
        format!("no driver offers a device of Vulkan 1.2{named}; there are {names:?}")
    })
}

fn has_extension(instance: &ash::Instance, device: vk::PhysicalDevice, name: &CStr) -> bool {
    // SAFETY: the device is the instance's.
    let extensions = unsafe { instance.enumerate_device_extension_properties(device) }.unwrap_or_default();
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

/// Vulkan itself does not tell, but an extension of NVIDIA's or of AMD's may.
fn multiprocessors(instance: &ash::Instance, device: vk::PhysicalDevice) -> Option<i64> {
    let (mut nvidia, mut amd) = (
        vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default(),
        vk::PhysicalDeviceShaderCoreProperties2AMD::default(),
    );
    let mut all = vk::PhysicalDeviceProperties2::default();
    if has_extension(instance, device, ash::nv::shader_sm_builtins::NAME) {
        all = all.push_next(&mut nvidia);
    } else if has_extension(instance, device, ash::amd::shader_core_properties2::NAME) {
        all = all.push_next(&mut amd);
    }
    // SAFETY: the device has the extension of the structure.
    unsafe { instance.get_physical_device_properties2(device, &mut all) };
    Some(nvidia.shader_sm_count.max(amd.active_compute_unit_count).into()).filter(|&count| count > 0)
}

/// Whether subgroups can multiply matrices of 16 by 16 `f16` into `f32`.
fn multiplies_halves(entry: &ash::Entry, instance: &ash::Instance, device: vk::PhysicalDevice) -> bool {
    use ash::khr::cooperative_matrix::{Instance, NAME};
    if !has_extension(instance, device, NAME) {
        return false;
    }
    let functions = Instance::new(entry, instance);
    // SAFETY: the device has the extension.
    let shapes = unsafe { functions.get_physical_device_cooperative_matrix_properties(device) }.unwrap_or_default();
    shapes.iter().any(|shape| {
        let (half, single) = (vk::ComponentTypeKHR::FLOAT16, vk::ComponentTypeKHR::FLOAT32);
        [shape.m_size, shape.n_size, shape.k_size] == [16; 3]
            && [shape.a_type, shape.b_type, shape.c_type, shape.result_type] == [half, half, single, single]
            && shape.scope == vk::ScopeKHR::SUBGROUP
    })
}

/// Without these a driver may ignore NaN, infinities and the sign of zero, and flush denormals.
fn float_modes(device: &vk::PhysicalDeviceVulkan12Properties) -> Vec<(&'static str, i64)> {
    let mut modes = vec![
        ("SignedZeroInfNanPreserve", 32, device.shader_signed_zero_inf_nan_preserve_float32),
        ("SignedZeroInfNanPreserve", 64, device.shader_signed_zero_inf_nan_preserve_float64),
    ];
    // Unless the widths are independent, a mode for one would have to be set for `f16` too.
    if device.denorm_behavior_independence == vk::ShaderFloatControlsIndependence::ALL {
        modes.extend([
            ("DenormPreserve", 32, device.shader_denorm_preserve_float32),
            ("DenormPreserve", 64, device.shader_denorm_preserve_float64),
        ]);
    }
    modes.into_iter().filter(|mode| mode.2 == vk::TRUE).map(|mode| (mode.0, mode.1)).collect()
}
