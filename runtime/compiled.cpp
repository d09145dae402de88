// The one translation unit of `sinter::compiled`.
#define SINTER_WITH_DEFINITIONS

#include <sinter/sinter.hpp>

#if __has_include(<nlohmann/json.hpp>)
#include <sinter/io.hpp>
#endif

constinit sinter::runtime::Solo sinter::runtime::solo;
constinit sinter::runtime::Recycler sinter::runtime::recycler;

template std::ostream& sinter::operator<<(std::ostream&, const Tensor<float>&);

namespace sinter::detail {

template void run_rule<SgdRule, float>(const Trained&, const Group&, const Descent&);
template void run_rule<AdamRule<Decay::in_gradient>, float>(const Trained&, const Group&, const Descent&);
template void run_rule<AdamRule<Decay::decoupled>, float>(const Trained&, const Group&, const Descent&);

}  // namespace sinter::detail
