#!/bin/sh
# tenon grad: the program that it writes gives the value and the gradients, and mistakes get their exit codes.
set -eu
tenon=$1
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

# x times y, n times over, as a loop; then a second result.
cat >power.mlir <<'END'
func.func @main(%x: tensor<f32>, %y: tensor<f32>, %n: tensor<i32>) -> (tensor<f32>, tensor<i32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %end:2 = stablehlo.while(%i = %zero, %product = %x) : tensor<i32>, tensor<f32>
  cond {
    %more = stablehlo.compare LT, %i, %n, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %larger = stablehlo.multiply %product, %y : tensor<f32>
    stablehlo.return %next, %larger : tensor<i32>, tensor<f32>
  }
  return %end#1, %end#0 : tensor<f32>, tensor<i32>
}
END
cat >inputs.mlir <<'END'
func.func @main() -> (tensor<f32>, tensor<f32>, tensor<i32>) {
  %x = stablehlo.constant dense<5.0> : tensor<f32>
  %y = stablehlo.constant dense<2.0> : tensor<f32>
  %n = stablehlo.constant dense<3> : tensor<i32>
  return %x, %y, %n : tensor<f32>, tensor<f32>, tensor<i32>
}
END
"$tenon" run inputs.mlir --backend interpreter --outputs results.safetensors
LC_ALL=C sed 's/"out\([012]\)"/"arg\1"/g' results.safetensors >inputs.safetensors

"$tenon" grad power.mlir --wrt 1,0 -o gradient.mlir
results=$("$tenon" run gradient.mlir --inputs inputs.safetensors | awk '{ printf "%g ", $NF }')
[ "$results" = "40 60 8 " ] || { echo "got $results" && exit 1; }
"$tenon" grad power.mlir --wrt 1,0 | cmp - gradient.mlir

refuses() {
    code=$1 words=$2
    shift 2
    "$tenon" grad "$@" 2>message && status=0 || status=$?
    [ "$status" = "$code" ] && grep -q "$words" message || { echo "$*: $status, $(cat message)" && exit 1; }
}
refuses 2 'no argument 3' power.mlir --wrt 3
refuses 2 'argument 2 is i32' power.mlir --wrt 2
refuses 2 'twice' power.mlir --wrt 0,0
refuses 2 'such as 0,2' power.mlir --wrt 0,
refuses 3 'cannot write' power.mlir -o missing/gradient.mlir
echo 'func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }' >vector.mlir
refuses 3 'must be a float scalar' vector.mlir -o never.mlir
[ ! -e never.mlir ]
