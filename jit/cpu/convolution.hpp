// Convolutions on the CPU, as kernels that work on the images where they lie.
#pragma once

#include <sinter/jit/cpu/convolution_blocking.hpp>
#include <sinter/jit/cpu/convolution_source.hpp>
#include <sinter/jit/cpu/handwritten.hpp>
#include <sinter/jit/cpu/winograd_source.hpp>
#include <sinter/jit/plan.hpp>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace sinter::jit::cpu {

/// A layer's settings are constants in its source. The batch and the images' size are arguments.
class ConvolutionGenerator {
 public:
  ConvolutionGenerator(const Convolution& convolution, const Target& target)
      : convolution_(convolution),
        vector_bytes_(target.vector_bytes),
        blocking_(convolution, vector_bytes_),
        is_transposed_(convolution.pass == Convolution::Pass::input_gradient),
        makes_filters_(convolution.pass == Convolution::Pass::weight_gradient),
        phases_(is_transposed_ ? convolution.stride : Convolution::Pair{1, 1}),
        from_(is_transposed_ ? convolution.output : convolution.input),
        to_(is_transposed_ ? convolution.input : convolution.output) {}

  /// `arguments` are the addresses of the operands and of the result.
  [[nodiscard]] Step run(std::vector<Argument> arguments) const {
    for (const std::int64_t size : {from_[0], from_[1], to_[0], to_[1], convolution_.batch, blocking_.parts})
      arguments.push_back(Argument::literal(ir::to_word(size)));
    const std::string name = makes_filters_   ? "filter_gradient"
                             : is_transposed_ ? "convolve_transposed"
                                              : "convolve";
    const std::string comment =
        ir::text("// ", name, ": ", convolution_.in_channels, " to ", convolution_.out_channels,
                 " channels, ", convolution_.filter[0], " x ", convolution_.filter[1], " taps\n\n");
    return {std::nullopt,
            with_constants().source(name, comment, ir::text(convolution_source::common, body())), grid(),
            std::move(arguments)};
  }

 private:
  [[nodiscard]] std::string body() const {
    if (!blocking_.is_winograd)
      return std::string(makes_filters_ ? convolution_source::filters : convolution_source::images);
    return ir::text(winograd_source::common,
                    makes_filters_ ? winograd_source::filters : winograd_source::images);
  }

  /// The pixels that are worked on together: enough tiles to repay a task, or what fills half the nearest
  /// cache.
  [[nodiscard]] std::int64_t run_length() const {
    if (blocking_.is_winograd) return makes_filters_ ? 28 : blocking_.rows * (blocking_.depth <= 128 ? 2 : 1);
    return makes_filters_ ? std::min<std::int64_t>((20 << 10) / (blocking_.vectors * vector_bytes_), 256)
                          : 16 * blocking_.rows;
  }

  [[nodiscard]] Grid grid() const {
    const std::int64_t phase =
        convolution_.batch * divide_up(to_[0], phases_[0]) * divide_up(to_[1], phases_[1]);
    const std::int64_t runs =
        makes_filters_ ? blocking_.parts : divide_up(phase, run_length()) * phases_[0] * phases_[1];
    const std::int64_t terms = convolution_.filter[0] * convolution_.filter[1] * blocking_.depth;
    const std::int64_t work = phase * blocking_.groups * blocking_.width * (terms / 2 + 1);
    if (!blocking_.is_winograd || makes_filters_)
      return {.tasks = runs * blocking_.groups * blocking_.blocks(), .work = work};
    const std::int64_t squares = convolution_.batch * divide_up(to_[0], 2) * divide_up(to_[1], 2);
    return {.tasks = divide_up(squares, run_length()), .work = work};
  }

  [[nodiscard]] Handwritten with_constants() const {
    Handwritten kernel(convolution_.dtype, vector_bytes_);
    const auto define_pair = [&](const std::string& name, const Convolution::Pair& pair) {
      kernel.define(name + "_Y", pair[0]);
      kernel.define(name + "_X", pair[1]);
    };
    kernel.define("SOURCE_CHANNELS", is_transposed_ ? convolution_.out_channels : convolution_.in_channels);
    kernel.define("RESULT_CHANNELS", is_transposed_ ? convolution_.in_channels : convolution_.out_channels);
    define_pair("FILTER", convolution_.filter);
    define_pair("STRIDE", is_transposed_ ? Convolution::Pair{1, 1} : convolution_.stride);
    // Winograd's input gradient is a convolution with flipped filters, and what they span less the padding.
    const auto [above, left] = convolution_.padding;
    define_pair("PADDING", blocking_.is_winograd && is_transposed_ ? Convolution::Pair{2 - above, 2 - left}
                                                                   : convolution_.padding);
    define_pair("DILATION", convolution_.dilation);
    kernel.define("GROUPS", blocking_.groups);
    kernel.define("DEPTH", blocking_.depth);
    kernel.define("WIDTH", blocking_.width);
    kernel.define("IS_DEPTHWISE", blocking_.is_depthwise ? 1 : 0);
    kernel.define("BLOCK", blocking_.block);
    kernel.define("BLOCKS", blocking_.blocks());
    kernel.define("ROWS", blocking_.rows);
    kernel.define("VECTORS", blocking_.vectors);
    kernel.define("RUN", run_length());
    if (makes_filters_) {
      kernel.define("STRIP", blocking_.strip);
      return kernel;
    }
    kernel.define("PANEL", blocking_.panel);
    kernel.define("IS_NARROW", blocking_.is_narrow ? 1 : 0);
    define_pair("PHASES", phases_);
    kernel.define("DIRECTION", is_transposed_ ? -1 : 1);
    kernel.define("OVERHANGS", is_transposed_ || convolution_.padding != Convolution::Pair{} ? 1 : 0);
    return kernel;
  }

  Convolution convolution_;
  int vector_bytes_;
  Blocking blocking_;
  bool is_transposed_, makes_filters_;
  Convolution::Pair phases_, from_, to_;  // The last two are the sizes of the images at either end of a tap.
};

}  // namespace sinter::jit::cpu
