//! The enums of the dialect. Each case has the number that SPIR-V gives it.

use tilery_ir::{Attr, EnumDef};

macro_rules! enums {
    ($($NAME:ident $name:literal $separator:expr => [$($word:literal $value:literal),* $(,)?];)*) => {
        $(pub static $NAME: EnumDef = EnumDef { name: $name, cases: &[$(($word, $value)),*], separator: $separator };)*
        pub(super) static ALL: &[&EnumDef] = &[$(&$NAME),*];
    };
}

enums! {
    STORAGE_CLASS "spirv.storage_class" None => [
        "UniformConstant" 0, "Input" 1, "Uniform" 2, "Output" 3, "Workgroup" 4, "CrossWorkgroup" 5, "Private" 6,
        "Function" 7, "Generic" 8, "PushConstant" 9, "AtomicCounter" 10, "Image" 11, "StorageBuffer" 12,
        "PhysicalStorageBuffer" 5349, "CodeSectionINTEL" 5605, "DeviceOnlyINTEL" 5936, "HostOnlyINTEL" 5937,
    ];
    ADDRESSING "spirv.addressing_model" None => ["Logical" 0, "Physical32" 1, "Physical64" 2];
    MEMORY_MODEL "spirv.memory_model" None => ["Simple" 0, "GLSL450" 1, "OpenCL" 2, "Vulkan" 3];
    EXECUTION_MODEL "spirv.execution_model" None => ["GLCompute" 5, "Kernel" 6];
    EXECUTION_MODE "spirv.execution_mode" None => [
        "LocalSize" 17, "ContractionOff" 31, "DenormPreserve" 4459, "SignedZeroInfNanPreserve" 4461, "RoundingModeRTE" 4462,
    ];
    FUNCTION_CONTROL "spirv.function_control" None => ["None" 0, "Inline" 1, "DontInline" 2, "Pure" 4, "Const" 8];
    LOOP_CONTROL "spirv.loop_control" None => ["None" 0, "Unroll" 1, "DontUnroll" 2];
    SELECTION_CONTROL "spirv.selection_control" None => ["None" 0, "Flatten" 1, "DontFlatten" 2];
    SCOPE "spirv.scope" None => ["CrossDevice" 0, "Device" 1, "Workgroup" 2, "Subgroup" 3, "Invocation" 4];
    SEMANTICS "spirv.memory_semantics" Some("|") => [
        "None" 0, "Acquire" 2, "Release" 4, "AcquireRelease" 8, "UniformMemory" 64, "WorkgroupMemory" 256,
    ];
    MATRIX_LAYOUT "spirv.coop_matrix_layout_khr" None => ["RowMajor" 0, "ColumnMajor" 1];
    MATRIX_OPERANDS "spirv.cooperative_matrix_operands_khr" Some("|") => [
        "None" 0, "ASigned" 1, "BSigned" 2, "CSigned" 4, "ResultSigned" 8,
    ];
}

/// The attribute of these cases of `def`, which must have them.
pub fn case(def: &'static EnumDef, words: &[&str]) -> Attr {
    Attr::Enum(def, words.iter().map(|word| def.value_of(word).expect("the enum has this case")).sum())
}
