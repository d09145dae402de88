// A vector that keeps its first few elements inline.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

namespace sinter::ir {

/// Shapes use it to stay off the heap, and programs because the C++ compiler evaluates it several
/// times faster than `std::vector`. Sizes are `int`, like the axes and instruction ids that index it.
template <class T, int Inline>
class SmallVector {
 public:
  using value_type = T;

  constexpr SmallVector() = default;
  constexpr SmallVector(std::initializer_list<T> values) { append(values); }
  constexpr SmallVector(const SmallVector& other) { append(other); }
  constexpr SmallVector(SmallVector&& other) noexcept { steal(other); }
  constexpr ~SmallVector() { release(); }

  constexpr SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    size_ = 0;
    append(other);
    return *this;
  }

  constexpr SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    release();
    steal(other);
    return *this;
  }

  static constexpr SmallVector filled(int count, T value) {
    SmallVector result;
    result.reserve(count);
    for (int i = 0; i < count; ++i) result.data_[i] = value;
    result.size_ = count;
    return result;
  }

  [[nodiscard]] constexpr int size() const { return size_; }
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }
  constexpr T& operator[](int i) { return data_[i]; }
  constexpr const T& operator[](int i) const { return data_[i]; }
  constexpr T& back() { return data_[size_ - 1]; }
  [[nodiscard]] constexpr const T& back() const { return data_[size_ - 1]; }
  constexpr T* begin() { return data_; }
  constexpr T* end() { return data_ + size_; }
  [[nodiscard]] constexpr const T* begin() const { return data_; }
  [[nodiscard]] constexpr const T* end() const { return data_ + size_; }

  constexpr void push_back(T value) {
    if (size_ == capacity_) grow(2 * capacity_ + 1);
    data_[size_++] = value;
  }

  constexpr void pop_back() { --size_; }

  template <class Range>
  constexpr void append(const Range& values) {
    for (const auto& value : values) push_back(static_cast<T>(value));
  }

  /// The elements from `first` up to, but not including, `last`.
  [[nodiscard]] constexpr SmallVector part(int first, int last) const {
    SmallVector result;
    for (int i = first; i < last; ++i) result.push_back(data_[i]);
    return result;
  }

  friend constexpr bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (!(a.data_[i] == b.data_[i])) return false;
    }
    return true;
  }

 private:
  constexpr void reserve(int capacity) {
    if (capacity > capacity_) grow(capacity);
  }

  // Inlined, this would be in every copy of a shape.
  [[gnu::noinline]] constexpr void grow(int capacity) {
    if (capacity <= Inline) capacity = 2 * Inline;
    T* grown = new T[static_cast<std::size_t>(capacity)];
    for (int i = 0; i < size_; ++i) grown[i] = data_[i];
    release();
    data_ = grown;
    capacity_ = capacity;
  }

  constexpr void release() {
    if (capacity_ > Inline) delete[] data_;
  }

  constexpr void steal(SmallVector& other) {
    size_ = other.size_;
    capacity_ = other.capacity_;
    data_ = capacity_ == Inline ? inline_ : other.data_;
    for (int i = 0; capacity_ == Inline && i < size_; ++i) inline_[i] = other.inline_[i];
    other.data_ = nullptr;
    other.size_ = other.capacity_ = 0;
  }

  T inline_[static_cast<std::size_t>(Inline)]{};
  // In a constant expression everything is on the heap: g++ 12 loses track of objects that point into
  // themselves.
  T* data_ = std::is_constant_evaluated() ? nullptr : inline_;
  int size_ = 0;
  int capacity_ = std::is_constant_evaluated() ? 0 : Inline;
};

/// Extents, strides or an op's options.
using Ints = SmallVector<std::int64_t, 6>;

/// Instruction ids.
using Ids = SmallVector<int, 8>;

/// One flag per instruction or per input.
using Flags = SmallVector<bool, 16>;

constexpr std::uint64_t hash_combine(std::uint64_t seed, std::uint64_t value) {
  seed = (seed ^ value) * 0x9e3779b97f4a7c15U;
  return seed ^ (seed >> 32U);
}

struct IntsHash {
  template <class Range>
  std::size_t operator()(const Range& values) const {
    std::uint64_t hash = 1;
    for (const auto value : values) hash = hash_combine(hash, static_cast<std::uint64_t>(value));
    return hash;
  }
};

}  // namespace sinter::ir
