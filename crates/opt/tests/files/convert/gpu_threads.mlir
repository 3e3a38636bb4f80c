// RUN: tilery opt %s --run | FileCheck %s
// RUN: tilery opt %s --gpu-kernel-outlining --symbol-dce | tilery opt --run | FileCheck %s
// RUN: tilery opt %s --convert-scf-to-cf --mlir-print-op-generic | tilery opt --run | FileCheck %s
// RUN: tilery opt %s --gpu-kernel-outlining | FileCheck %s --check-prefix=OUTLINED
// RUN: not tilery opt %s --run=half_reach_the_barrier 2>&1 | FileCheck %s --check-prefix=DIVERGENT

// OUTLINED: module attributes {gpu.container_module}
// OUTLINED: gpu.launch_func @main_kernel::@main_kernel blocks in
// OUTLINED: gpu.func @main_kernel({{.*}}) workgroup({{.*}}) kernel attributes {known_block_size = array<i32: 64, 1, 1>
// OUTLINED: func.func private @square

func.func private @square(%x: i32) -> i32 {
  %0 = arith.muli %x, %x : i32
  return %0 : i32
}

// Each block adds up the squares of its threads' numbers in a tree, with a barrier at each level.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1 : i32
  %lanes = arith.constant 32 : i32
  %sums = gpu.alloc() : memref<2xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
      workgroup(%shared : memref<64xi32, #gpu.address_space<workgroup>>) {
    %id = gpu.global_id x
    %number = arith.index_cast %id : index to i32
    %own = func.call @square(%number) : (i32) -> i32
    memref.store %own, %shared[%tx] : memref<64xi32, #gpu.address_space<workgroup>>
    scf.for %level = %c0 to %c6 step %c1 {
      gpu.barrier
      %half = arith.shrui %c32, %level : index
      %adds = arith.cmpi ult, %tx, %half : index
      scf.if %adds {
        %other = arith.addi %tx, %half : index
        %a = memref.load %shared[%tx] : memref<64xi32, #gpu.address_space<workgroup>>
        %b = memref.load %shared[%other] : memref<64xi32, #gpu.address_space<workgroup>>
        %sum = arith.addi %a, %b : i32
        memref.store %sum, %shared[%tx] : memref<64xi32, #gpu.address_space<workgroup>>
      }
    }
    %all = gpu.all_reduce add %own uniform {} : (i32) -> i32
    %most = gpu.subgroup_reduce maxsi %number : (i32) -> i32
    %next, %valid = gpu.shuffle down %number, %one, %lanes : i32
    %is_first = arith.cmpi eq, %tx, %c0 : index
    scf.if %is_first {
      %total = memref.load %shared[%c0] : memref<64xi32, #gpu.address_space<workgroup>>
      memref.store %total, %sums[%bx] : memref<2xi32>
      // CHECK: block 0: 85344, 31, 1
      // CHECK-NEXT: block 1: 605536, 95, 65
      gpu.printf "block %lu: %d, %d, %d\n", %bx, %all, %most, %next : index, i32, i32, i32
    }
    gpu.terminator
  }
  %host = memref.alloca() : memref<2xi32>
  %token = gpu.memcpy async %host, %sums : memref<2xi32>, memref<2xi32>
  gpu.wait [%token]
  gpu.dealloc %sums : memref<2xi32>
  %both = vector.load %host[%c0] : memref<2xi32>, vector<2xi32>
  // CHECK-NEXT: ( 85344, 605536 )
  vector.print %both : vector<2xi32>
  return
}

// DIVERGENT: error: 'gpu.barrier' is not reached by all threads of the block
func.func @half_reach_the_barrier() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %is_second = arith.cmpi eq, %tx, %c1 : index
    scf.if %is_second {
      gpu.barrier
    }
    gpu.barrier
    gpu.terminator
  }
  return
}
