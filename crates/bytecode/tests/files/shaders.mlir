module attributes {gpu.container_module} {
  func.func @main(%x: f32, %out: memref<f32>) {
    %one = arith.constant 1 : index
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
        threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
      %sum = gpu.subgroup_reduce add %x : (f32) -> f32
      memref.store %sum, %out[] : memref<f32>
      gpu.terminator
    }
    gpu.launch_func @kernels::@nothing blocks in (%one, %one, %one) threads in (%one, %one, %one)
    return
  }
  gpu.module @kernels {
    gpu.func @nothing() kernel {
      gpu.return
    }
  }
  spirv.module Logical GLSL450 {
    spirv.GlobalVariable @shared : !spirv.ptr<f32, Workgroup>
    spirv.func @copy(%is_wanted: i1) "None" {
      spirv.BranchConditional %is_wanted, ^wanted, ^done
    ^wanted:
      %place = spirv.mlir.addressof @shared : !spirv.ptr<f32, Workgroup>
      %x = spirv.Load "Workgroup" %place : f32
      spirv.Store "Workgroup" %place, %x : f32
      spirv.Branch ^done
    ^done:
      spirv.Return
    }
  }
}
