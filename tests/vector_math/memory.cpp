// Loads and stores of every length, on memory that ends at an inaccessible page.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "harness.hpp"

namespace vector_math {
namespace {

/// A page of memory, followed by one that faults when touched.
class GuardedPage {
 public:
  GuardedPage() : start_(::mmap(nullptr, 2 * size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    REQUIRE(start_ != MAP_FAILED);
    REQUIRE(::mprotect(start_, size_, PROT_READ | PROT_WRITE) == 0);
  }
  GuardedPage(const GuardedPage&) = delete;
  GuardedPage& operator=(const GuardedPage&) = delete;
  ~GuardedPage() { ::munmap(start_, 2 * size_); }

  /// A copy of `values` that ends where the page does.
  template <class T>
  std::span<T> place(const std::vector<T>& values) {
    const std::span<T> last = std::span(static_cast<T*>(start_), size_ / sizeof(T)).last(values.size());
    std::ranges::copy(values, last.begin());
    return last;
  }

 private:
  std::size_t size_ = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  void* start_;
};

/// Each function moves n lanes between p and the whole vector at `lanes`.
constexpr std::string_view accessors = R"(
#define ACCESS_$T(name) void name##_$T_test($E* p, $E* lanes, i64 stride, const i64* offsets, int n)
ACCESS_$T(load) { store_$T(lanes, load_$T(p, n), LANES); }
ACCESS_$T(load_strided) { store_$T(lanes, load_strided_$T(p, stride, n), LANES); }
ACCESS_$T(gather) { store_$T(lanes, gather_$T(p, load_i64(offsets, LANES), n), LANES); }
ACCESS_$T(store) { store_$T(p, load_$T(lanes, LANES), n); }
ACCESS_$T(store_strided) { store_strided_$T(p, stride, load_$T(lanes, LANES), n); }
ACCESS_$T(scatter_add) { scatter_add_$T(p, load_i64(offsets, LANES), load_$T(lanes, LANES), n); }
)";

template <class T>
std::vector<Stored<T>> pattern(int count, int first) {
  std::vector<Stored<T>> values;
  for (int i = first; i < first + count; ++i) values.push_back(static_cast<T>(i % 3 == 0 ? 0 : i));
  return values;
}

/// Checks a function whose live lanes are at `offsets`. Its highest element is the last of the page.
template <class T>
void check_access(const Module& module, const Shape& shape, const std::string& function, i64 stride,
                  std::vector<i64> offsets) {
  constexpr int size = 64;
  const std::size_t n = offsets.size();
  const i64 origin = size - 1 - std::ranges::max(offsets);
  std::vector<Stored<T>> memory = pattern<T>(size, 2), lanes = pattern<T>(shape.lanes, 100);

  GuardedPage page;
  const std::span<Stored<T>> actual_memory = page.place(memory);
  std::vector<Stored<T>> actual_lanes = lanes;
  offsets.resize(lanes.size(), size - origin);  // Spare lanes point at the guard.
  module.call(text(function, "_", name<T>, "_test"), actual_memory.data() + origin, actual_lanes.data(),
              stride, offsets.data(), static_cast<int>(n));

  const bool adds = function == "scatter_add", writes = adds || function.starts_with("store");
  if (!writes) std::ranges::fill(lanes, 0);
  for (std::size_t i = 0; i < n; ++i) {
    Stored<T>& element = memory[static_cast<std::size_t>(origin + offsets[i])];
    if (writes) {
      element = static_cast<T>(adds ? element + lanes[i] : lanes[i]);
    } else {
      lanes[i] = element;
    }
  }
  INFO(shape.description(), ": ", function, "_", std::string(name<T>), " of ", n, " lanes, stride ", stride);
  CHECK(actual_lanes == lanes);
  CHECK(std::ranges::equal(actual_memory, memory));
}

template <class T>
void check_accesses(const Module& module, const Shape& shape, int n) {
  const auto offsets = [n](auto offset_of) {
    std::vector<i64> all(static_cast<std::size_t>(n));
    std::ranges::generate(all, [&, lane = i64{0}]() mutable { return offset_of(lane++); });
    return all;
  };
  for (const char* function : {"load", "store"}) {
    check_access<T>(module, shape, function, 1, offsets([](i64 lane) { return lane; }));
  }
  for (const char* function : {"load_strided", "store_strided"}) {
    for (const i64 stride : {-2, 0, 3}) {
      check_access<T>(module, shape, function, stride, offsets([=](i64 lane) { return lane * stride; }));
    }
  }
  for (const char* function : {"gather", "scatter_add"}) {
    check_access<T>(module, shape, function, 0, offsets([](i64 lane) { return lane * lane % 5 - 2; }));
  }
}

}  // namespace

TEST_CASE("loads and stores touch only their live lanes") {
  for (const Shape& shape : shapes()) {
    std::string body;
    shape.for_each_type([&]<class T>(T) {
      body += sinter::jit::cpu::snippets::expand(accessors, {.name = name<T>, .element = name<Stored<T>>});
    });
    const Module module(shape, body);
    for (int n = 1; n <= shape.lanes; ++n) {
      shape.for_each_type([&]<class T>(T) { check_accesses<T>(module, shape, n); });
    }
  }
}

TEST_CASE("lanes are numbered from the lowest address") {
  for (const Shape& shape : shapes()) {
    const Module module(shape, R"(
      void number(i32* narrow, i64* wide, u8* live, const word* n) {
        store_i32(narrow, iota_i32(), LANES);
        store_i64(wide, iota_i64(), LANES);
        store_bool(live, first_lanes(n[1].i32), LANES);
      })");
    const auto lanes = static_cast<std::size_t>(shape.lanes);
    std::vector<i32> counting(lanes), narrow(lanes);
    std::iota(counting.begin(), counting.end(), 0);
    std::vector<i64> wide(lanes);
    std::vector<u8> live(lanes), expected(lanes);
    for (std::size_t n = 1; n <= lanes; ++n) {
      const sinter::ir::Word words[] = {0, n};
      module.call("number", narrow.data(), wide.data(), live.data(), +words);
      expected[n - 1] = 1;
      CHECK(live == expected);
    }
    CHECK(narrow == counting);
    CHECK(std::ranges::equal(wide, counting));
  }
}

}  // namespace vector_math
