"""The C++ that goes before each kernel: CuPy's headers, without libcu++.

cupyx.jit takes nothing but tuples from libcu++, and parsing it takes ten times as long as compiling a typical kernel.
"""

TUPLES = """
namespace tuples {
template <class... T> struct tuple;
template <class T> struct tuple<T> { T first; };
template <class T, class... Rest> struct tuple<T, Rest...> { T first; tuple<Rest...> rest; };
template <class A, class B> using pair = tuple<A, B>;

template <class... T> __device__ tuple<T...> make_tuple(T... values) { return {values...}; }
template <class A, class B> __device__ pair<A, B> make_pair(A a, B b) { return {a, b}; }
template <int at, class Tuple> __device__ auto get(const Tuple& values) {
  if constexpr (at == 0) return values.first; else return get<at - 1>(values.rest);
}
}
"""

PRELUDE = f"""
// This header brings in libcu++, but only under NVRTC and only the first time that it is included.
#undef __CUDACC_RTC__
#include <cupy/cuda_workaround.h>
#define __CUDACC_RTC__ 1
{TUPLES}
namespace std {{ using namespace tuples; }}

#include <cupy/carray.cuh>
#include <cupy/atomics.cuh>
#include <cupy/math_constants.h>
"""
