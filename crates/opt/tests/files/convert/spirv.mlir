// RUN: tilery opt %s --convert-vector-to-spirv | FileCheck %s --check-prefix=VECTOR
// RUN: tilery opt %s --convert-gpu-to-spirv --spirv-lower-abi-attrs --spirv-update-vce | tilery opt | FileCheck %s

// VECTOR-LABEL: func @splats_and_shuffles
// VECTOR-SAME: (%[[X:.+]]: f32)
// VECTOR: %[[ALL:.+]] = spirv.CompositeConstruct %[[X]], %[[X]], %[[X]] : (f32, f32, f32) -> vector<3xf32>
// VECTOR: builtin.unrealized_conversion_cast %[[X]] : f32 to vector<1xf32>
// VECTOR: spirv.VectorShuffle [2 : i32, 3 : i32] %[[ALL]], %[[ALL]]
// VECTOR: vector.broadcast %[[X]] : f32 to vector<5xf32>
func.func @splats_and_shuffles(%x: f32) -> (vector<1xf32>, vector<2xf32>, vector<5xf32>) {
  %0 = vector.broadcast %x : f32 to vector<3xf32>
  %1 = vector.broadcast %x : f32 to vector<1xf32>
  %2 = vector.shuffle %0, %0 [2, 3] : vector<3xf32>, vector<3xf32>
  %3 = vector.broadcast %x : f32 to vector<5xf32>
  return %1, %2, %3 : vector<1xf32>, vector<2xf32>, vector<5xf32>
}

// CHECK: spirv.module @__spv__kernels Logical GLSL450 requires
// CHECK-SAME: #spirv.vce<v1.3, [Shader, Int8, StorageBuffer8BitAccess], [SPV_KHR_8bit_storage]>
// CHECK-DAG: bind(0, 0) : !spirv.ptr<!spirv.struct<(!spirv.rtarray<f32, stride=4> [0])>, StorageBuffer>
// CHECK-DAG: bind(0, 1) : !spirv.ptr<!spirv.struct<(!spirv.array<8 x i8, stride=1> [0])>, StorageBuffer>
// CHECK-DAG: bind(0, 2) : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>
// CHECK-DAG: !spirv.ptr<!spirv.struct<(!spirv.array<8 x f32>)>, Workgroup>
// CHECK: spirv.func @sum() "None"
// CHECK: spirv.mlir.loop -> f32
// CHECK: spirv.FAdd {{.*}} {no_contraction}
// CHECK: spirv.ControlBarrier <Workgroup>, <Workgroup>
// CHECK: spirv.mlir.selection
// CHECK: spirv.EntryPoint "GLCompute" @sum, @__builtin__LocalInvocationId__
// CHECK: spirv.ExecutionMode @sum "LocalSize", 8, 1, 1
gpu.module @kernels {
  gpu.func @sum(%data: memref<?xf32>, %signs: memref<8xi1>, %count: index)
      workgroup(%shared : memref<8xf32, #gpu.address_space<workgroup>>)
      kernel attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
    %own = gpu.thread_id x
    %size = gpu.block_dim x
    %zero = arith.constant 0.0 : f32
    %sum = scf.for %i = %own to %count step %size iter_args(%acc = %zero) -> f32 {
      %x = memref.load %data[%i] : memref<?xf32>
      %next = arith.addf %acc, %x : f32
      scf.yield %next : f32
    }
    memref.store %sum, %shared[%own] : memref<8xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %is_negative = arith.cmpf olt, %sum, %zero : f32
    scf.if %is_negative {
      memref.store %is_negative, %signs[%own] : memref<8xi1>
    }
    gpu.return
  }
}
