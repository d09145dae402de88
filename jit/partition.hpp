// `std::stable_partition`, whose version in libstdc++ 12 makes Clang 19 warn in the user's build.
#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

namespace sinter::jit {

/// Puts first the elements that `belongs` holds for, and returns their end. Both parts keep their order.
template <class Iterator, class Predicate>
Iterator move_to_front(Iterator begin, Iterator end, Predicate belongs) {
  std::vector<std::iter_value_t<Iterator>> others;
  Iterator front = begin;
  for (; begin != end; ++begin) {
    if (belongs(*begin)) {
      *front++ = *begin;
    } else {
      others.push_back(*begin);
    }
  }
  std::copy(others.begin(), others.end(), front);
  return front;
}

}  // namespace sinter::jit
