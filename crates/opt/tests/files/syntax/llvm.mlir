// RUN: tilery opt %s --mlir-print-op-generic | tilery opt | FileCheck %s

// CHECK: llvm.mlir.global internal constant @format("%d\00") {addr_space = 0 : i32}
llvm.mlir.global internal constant @format("%d\00")
// CHECK: llvm.func @printf(!llvm.ptr, ...) -> i32
llvm.func @printf(!llvm.ptr, ...) -> i32

// CHECK: llvm.func internal @show(%arg0: !llvm.struct<(ptr, array<2 x i64>)>)
llvm.func internal @show(%view: !llvm.struct<(!llvm.ptr,  !llvm.array<2 x i64>)>) {
  %format = llvm.mlir.addressof @format : !llvm.ptr
  %base = llvm.extractvalue %view[0] : !llvm.struct<(ptr, array<2 x i64>)>
  %size = llvm.extractvalue %view[1, 0] : !llvm.struct<(ptr, array<2 x i64>)>
  // CHECK: llvm.mul %2, %2 overflow<nsw> : i64
  %index = llvm.mul %size, %size overflow<nsw> : i64
  // CHECK: llvm.getelementptr inbounds|nuw %1[%3, 1] : (!llvm.ptr, i64) -> !llvm.ptr, !llvm.struct<(i8, i32)>
  %address = llvm.getelementptr inbounds|nuw %base[%index, 1] : (!llvm.ptr, i64) -> !llvm.ptr, !llvm.struct<(i8, i32)>
  // CHECK: llvm.load %4 atomic acquire {alignment = 4 : i64} : !llvm.ptr -> i32
  %value = llvm.load %address atomic acquire {alignment = 4} : !llvm.ptr -> i32
  // CHECK: llvm.icmp "slt"
  %is_less = llvm.icmp "slt" %size, %index : i64
  llvm.cond_br %is_less, ^print(%value : i32), ^done
^print(%shown: i32):
  // CHECK: llvm.call @printf(%0, %7) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32) -> i32
  %0 = llvm.call @printf(%format, %shown) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32) -> i32
  llvm.br ^done
^done:
  llvm.return
}
