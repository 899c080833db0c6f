// What the CUDA C++ of cupyx.jit needs to run on the host. Each thread of a block is a fibre, and they take turns
// in a scrambled order, from one barrier to the next. Every index is checked, and memory starts as rubbish.
#include <csetjmp>
#include <cstdio>
#include <cstddef>
#include <utility>
#define __global__
#define STD tuples
#define NAN __builtin_nanf("")
#define CUDART_NAN __builtin_nan("")
#define CUDART_NAN_F __builtin_nanf("")
using std::ptrdiff_t;

struct dim3 { unsigned x, y, z; };
static dim3 threadIdx, blockIdx, blockDim, gridDim;
static long accesses[1024], block_number;
static char message[200];
static jmp_buf failed;
[[noreturn]] static void fail(const char* why, long a, long b) {
  snprintf(message, sizeof message, "%s (%ld, %ld) in thread %u of block %u", why, a, b, threadIdx.x, blockIdx.x);
  longjmp(failed, 1);
}
static inline ptrdiff_t checked(ptrdiff_t i, ptrdiff_t size) {
  if (size_t(i) >= size_t(size)) fail("index out of range", i, size);
  return i;
}

// Arithmetic
#define BOTH(name) \
  static inline float name(float x) { return __builtin_##name##f(x); } \
  static inline double name(double x) { return __builtin_##name(x); }
BOTH(sqrt) BOTH(fabs) BOTH(floor) BOTH(ceil)
template <class T> static inline bool isnan(T x) { return x != x; }
template <class T> static inline T fmin(T a, T b) { return a < b || b != b ? a : b; }
template <class T> static inline T fmax(T a, T b) { return a > b || b != b ? a : b; }
template <class A, class B> static inline auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> static inline auto max(A a, B b) { return a > b ? a : b; }
template <class A, class B> static inline auto _floor_divide(A x, B y) {
  auto q = x / y;
  return x - q * y != 0 && (x < 0) != (y < 0) ? q - 1 : q;
}
static inline double ldexp(double x, int exponent) { return __builtin_ldexp(x, exponent); }
static inline double __dmul_rn(double a, double b) { double p = a * b; asm("" : "+x"(p)); return p; }
static inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
static inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
static inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
static inline int __ffs(unsigned x) { return __builtin_ffs(x); }
static inline int __popc(unsigned x) { return __builtin_popcount(x); }
static inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
template <class T, class V> T atomicAdd(T* p, V v) { T old = *p; *p += v; return old; }
template <class T, class V> T atomicMin(T* p, V v) { T old = *p; if (v < old) *p = v; return old; }
template <class T, class V> T atomicMax(T* p, V v) { T old = *p; if (v > old) *p = v; return old; }
template <class T, class V, class W> T atomicCAS(T* p, V seen, W v) { T old = *p; if (old == seen) *p = v; return old; }

// Arrays
template <class T, int N, bool Contiguous, bool Small> struct CArray {
  typedef std::conditional_t<Small, int, ptrdiff_t> index_t;
  T* data;
  ptrdiff_t size_, shape[N], strides[N];
  ptrdiff_t size() const { return size_; }
  template <size_t... I> auto dims(std::index_sequence<I...>) const { return STD::make_tuple(shape[I]...); }
  auto get_shape() const { return dims(std::make_index_sequence<N>()); }
  index_t offset(int axis, ptrdiff_t i) const { return index_t(strides[axis]) * index_t(checked(i, shape[axis])); }
  T& operator[](ptrdiff_t i) const { accesses[threadIdx.x]++; return *(T*)((char*)data + offset(0, i)); }
  template <class U, size_t... I> T& at(const U& i, std::index_sequence<I...>) const {
    return *(T*)(((char*)data + ... + offset(I, STD::get<I>(i))));
  }
  template <class U> T& _indexing(const U& i) const { accesses[threadIdx.x]++; return at(i, std::make_index_sequence<N>()); }
};
template <class T> struct Span {
  T* data;
  int size;
  T& operator[](ptrdiff_t i) const { return data[checked(i, size)]; }
};
template <class T, int N> struct Local {
  T data[N];
  operator Span<T>() { __builtin_memset(data, T(0.5) ? 0xff : 0x55, sizeof data); return {data, N}; }
};
template <class T, int N> struct Shared {
  Local<T, N> local;
  long owner = -1;
  operator Span<T>() {
    if (owner == block_number) return {local.data, N};
    owner = block_number;
    return local;
  }
};

// Barriers. A thread notes the line at which it waits, and those that wait together must have noted the same.
extern "C" void swap_stacks(void** from, void* to);
asm(".text\n.hidden swap_stacks\n.globl swap_stacks\nswap_stacks:"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp,(%rdi);"
    "mov %rsi,%rsp; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
const int ENDED = 0;  // a positive line is a warp's barrier, and a negative one the block's
static void *scheduler, *fibre[1024];
static int waits_at[1024], turn;
static unsigned long long offered[2][32];
static inline void wait(int line) { waits_at[threadIdx.x] = line; swap_stacks(&fibre[threadIdx.x], scheduler); }
template <class T> static inline T shuffle(T value, int lane, int line) {
  unsigned long long* lanes = offered[turn & 1];
  __builtin_memcpy(lanes + threadIdx.x % 32, &value, sizeof value);
  wait(line);
  __builtin_memcpy(&value, lanes + checked(lane, 32), sizeof value);
  return value;
}
static inline unsigned vote(bool flag, int line) {
  unsigned long long* mask = offered[turn & 1];
  unsigned bit = 1u << threadIdx.x % 32;
  *mask = flag ? *mask | bit : *mask & ~(unsigned long long)bit;
  wait(line);
  return *mask;
}
#define __syncthreads() wait(-__LINE__)
#define __syncwarp(...) wait(__LINE__)
#define __ballot_sync(mask, ...) vote(__VA_ARGS__, __LINE__)
#define __shfl_sync(mask, ...) shuffle(__VA_ARGS__, __LINE__)
template <class T> static inline T shuffle_xor(T v, int bit, int line) { return shuffle(v, threadIdx.x % 32 ^ bit, line); }
#define __shfl_xor_sync(mask, ...) shuffle_xor(__VA_ARGS__, __LINE__)

// Launches
static void** arguments;
static void call();
template <class... A> static void invoke(void (*kernel)(A...)) {
  [&]<size_t... I>(std::index_sequence<I...>) { kernel(*(A*)arguments[I]...); }(std::index_sequence_for<A...>());
}
static void start_thread() { call(); wait(ENDED); }

static int run_warp(unsigned warp) {  // up to the block's next barrier, whose line it returns
  for (;;) {
    turn++;
    for (unsigned at = 0; at < 32; at++) {
      threadIdx.x = 32 * warp + (at * 13 + 5) % 32;
      swap_stacks(&scheduler, fibre[threadIdx.x]);
    }
    const int* lines = waits_at + 32 * warp;
    for (unsigned lane = 1; lane < 32; lane++)
      if (lines[lane] != *lines) fail("the lanes of a warp wait at different lines", *lines, lines[lane]);
    if (*lines <= 0) return *lines;
  }
}

static void run_block(unsigned threads) {
  const size_t STACK = 16384 + 320;
  alignas(64) static char stacks[1024 * STACK];
  for (unsigned t = 0; t < threads; t++) {
    void** top = (void**)(stacks + (t + 1) * STACK);
    top[-2] = (void*)start_thread;
    fibre[t] = top - 8;
  }
  for (int line = -1, round = 0; line != ENDED; round++)
    for (unsigned at = 0; at < threads / 32; at++) {
      int reached = run_warp((round + block_number) % 2 ? at : threads / 32 - 1 - at);
      if (at && reached != line) fail("the warps of a block wait at different lines", -line, -reached);
      line = reached;
    }
}

extern "C" const char* run(void** args, unsigned x, unsigned y, unsigned z, unsigned threads, int barriers, long* counts) {
  if (setjmp(failed)) return message;
  arguments = args, gridDim = {x, y, z}, blockDim = {threads, 1, 1};
  for (long block = long(x) * y * z; block--; block_number++) {
    blockIdx = {unsigned(block % x), unsigned(block / x % y), unsigned(block / x / y)};
    if (barriers) run_block(threads);
    else for (unsigned t = 0; t < threads; t++) threadIdx.x = (t * 37 + 11) % threads, call();
    for (unsigned t = 0; t < threads; t++) counts[0] = max(counts[0], accesses[t]), counts[1] += accesses[t], accesses[t] = 0;
  }
  return nullptr;
}
