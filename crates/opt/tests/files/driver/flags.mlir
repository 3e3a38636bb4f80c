// RUN: tilery opt %s -pass-pipeline="builtin.module(builtin.module(func.func(canonicalize{top-down=true}, cse)))" \
// RUN:   | FileCheck %s --check-prefix=NESTED
// NESTED: arith.addi
// NESTED: module @inner
// NESTED-NOT: arith.addi

// RUN: tilery opt %s --cse --canonicalize --mlir-print-ir-after=canonicalize --mlir-timing 2>&1 | FileCheck %s --check-prefix=DUMP
// DUMP-NOT: (cse)
// DUMP: IR Dump After (canonicalize)
// DUMP: % canonicalize

// RUN: tilery opt %s --mlir-print-debuginfo --mlir-elide-elementsattrs-if-larger 2 | FileCheck %s --check-prefix=PRINT
// PRINT: dense_resource<__elided__> : tensor<3xi32> loc("{{.*}}flags.mlir":24:8)

// RUN: not tilery opt %s --canonicalise 2>&1 | FileCheck %s --check-prefix=TYPO
// TYPO: unknown pass or flag 'canonicalise'; did you mean 'canonicalize'?

// RUN: not tilery opt %s --pass-pipeline="builtin.module(cse" 2>&1 | FileCheck %s --check-prefix=BRACKET
// BRACKET: lacks the ')'

func.func @outer(%x: i32) -> (i32, tensor<3xi32>) {
  %zero = arith.constant 0 : i32
  %0 = arith.addi %x, %zero : i32
  %1 = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  return %0, %1 : i32, tensor<3xi32>
}

module @inner {
  func.func @inner(%x: i32) -> i32 {
    %zero = arith.constant 0 : i32
    %0 = arith.addi %x, %zero : i32
    return %0 : i32
  }
}
