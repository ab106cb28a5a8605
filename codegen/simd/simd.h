// The vector library in which generated CPU code is written, in namespace
// mechfuse::simd. MECHFUSE_LANES picks the instruction set: 1 for scalar, 2 for
// portable, 4 for AVX2 and 8 for AVX-512. The interface is the same on all.
//
// Types   F64, F32, I64 and Mask hold kLanes of double, float, int64_t and
//         bool. On the scalar set they are those types. `F64{}` is all zeros.
//
// Operations, as in graph/ops.h. Each takes vectors or plain scalars, all of
// exactly one type: write Add(i, int64_t{1}) and Mul(x, Broadcast(2.0)).
//   numbers    Neg Abs Add Sub Mul Min Max Minimum Maximum Lt Le Gt Ge Eq Ne
//   integers   FloorDiv Mod BitwiseAnd BitwiseOr BitwiseXor LeftShift
//              RightShift
//   booleans   Not And Or
//   floats     Div MulAdd Pow Sqrt Exp Exp2 Expm1 Exprelr Log Log10 Floor Ceil
//              Fmod Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Erf Erfc
//              Round
//   any type   ToF64 ToF32 ToI64 ToBool, and Select(condition, a, b), whose
//              condition may be a plain bool even if `a` and `b` are vectors
//
// Lanes   Broadcast(scalar), Lane(vector, k), SetLane(vector, k, scalar),
//         LaneIndices() = {0, 1, ...}, FirstLanes(n) for any n, AllLanes(),
//         Any(mask), All(mask)
//
// Memory of double, float, int64_t, int32_t or uint8_t; the last two have I64
// vectors. No alignment is needed. Inactive lanes touch no memory, and load as
// the first active lane does.
//   Load(p)            Load(p, mask)            Gather(p, indices, mask)
//   Store(p, values)   Store(p, values, mask)
//   Scatter(p, indices, values, mask)      in lane order, so the last one wins
//   ScatterAdd(p, indices, values, mask)   in lane order; not atomic
// Locate<order>(pointer to indices, bits) may stand for `indices` and `mask`.
//
// Pairs   F32Pair = Join(F32, F32) fills a register; Half<k>(pair) undoes it.
// A pair has the arithmetic, comparisons, Select, the exponentials and Log.
//
// Everything has internal linkage, so that code for several sets can share a
// program. Only <stdint.h> is included: <immintrin.h> and <cmath> would take
// longer to compile than most kernels.
#ifndef MECHFUSE_CODEGEN_SIMD_SIMD_H_
#define MECHFUSE_CODEGEN_SIMD_SIMD_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/casts.h"
#include "mechfuse/codegen/simd/indexed.h"
#include "mechfuse/codegen/simd/libm.h"
#include "mechfuse/codegen/simd/memory.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/types.h"

#if MECHFUSE_LANES > 1
#include "mechfuse/codegen/simd/exp.h"
#include "mechfuse/codegen/simd/exp2.h"
#include "mechfuse/codegen/simd/float32.h"
#include "mechfuse/codegen/simd/libmvec.h"
#include "mechfuse/codegen/simd/log.h"
#include "mechfuse/codegen/simd/pairs.h"
#include "mechfuse/codegen/simd/pow.h"
#endif

#endif  // MECHFUSE_CODEGEN_SIMD_SIMD_H_
