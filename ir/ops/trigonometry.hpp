// The circular and hyperbolic functions beyond sin, cos and tanh, and their inverses.
#pragma once

#include <sinter/ir/ops/math.hpp>

#include <boost/hana/basic_tuple.hpp>

#include <cmath>

namespace sinter::ir {

struct Tan : Transcendental<> {
  static constexpr std::string_view name = "tan";
  static double eval(double x) { return std::tan(x); }
};

struct Asin : Transcendental<> {
  static constexpr std::string_view name = "asin";
  static double eval(double x) { return std::asin(x); }
};

struct Acos : Transcendental<> {
  static constexpr std::string_view name = "acos";
  static double eval(double x) { return std::acos(x); }
};

struct Atan : Transcendental<> {
  static constexpr std::string_view name = "atan";
  static double eval(double x) { return std::atan(x); }
};

struct Sinh : Transcendental<> {
  static constexpr std::string_view name = "sinh";
  static double eval(double x) { return std::sinh(x); }
};

struct Cosh : Transcendental<> {
  static constexpr std::string_view name = "cosh";
  static double eval(double x) { return std::cosh(x); }
};

struct Asinh : Transcendental<> {
  static constexpr std::string_view name = "asinh";
  static double eval(double x) { return std::asinh(x); }
};

struct Acosh : Transcendental<> {
  static constexpr std::string_view name = "acosh";
  static double eval(double x) { return std::acosh(x); }
};

struct Atanh : Transcendental<> {
  static constexpr std::string_view name = "atanh";
  static double eval(double x) { return std::atanh(x); }
};

struct Atan2 : Transcendental<2> {
  static constexpr std::string_view name = "atan2";
  static double eval(double y, double x) { return std::atan2(y, x); }
};

struct Hypot : Transcendental<2> {
  static constexpr std::string_view name = "hypot";
  static double eval(double a, double b) { return std::hypot(a, b); }
};

using TrigonometryOps =
    boost::hana::basic_tuple<Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Atan2, Hypot>;

}  // namespace sinter::ir

namespace sinter {

/// The tangent of an angle in radians.
SINTER_UNARY_FUNCTION(tan, Tan)
/// The inverse of `sin`, from -pi/2 to pi/2.
SINTER_UNARY_FUNCTION(asin, Asin)
/// The inverse of `cos`, from 0 to pi.
SINTER_UNARY_FUNCTION(acos, Acos)
/// The inverse of `tan`, from -pi/2 to pi/2.
SINTER_UNARY_FUNCTION(atan, Atan)
/// The hyperbolic sine.
SINTER_UNARY_FUNCTION(sinh, Sinh)
/// The hyperbolic cosine.
SINTER_UNARY_FUNCTION(cosh, Cosh)
/// The inverse of `sinh`.
SINTER_UNARY_FUNCTION(asinh, Asinh)
/// The inverse of `cosh`; NaN below 1.
SINTER_UNARY_FUNCTION(acosh, Acosh)
/// The inverse of `tanh`; NaN beyond -1 and 1.
SINTER_UNARY_FUNCTION(atanh, Atanh)
/// The angle of the point whose y is `a` and whose x is `b`, from -pi to pi.
SINTER_BINARY_FUNCTION(atan2, Atan2)
/// `sqrt(a * a + b * b)` without overflow or underflow. Its gradient at the origin is 0.
SINTER_BINARY_FUNCTION(hypot, Hypot)

}  // namespace sinter
