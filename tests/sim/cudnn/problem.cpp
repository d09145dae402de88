#include "cudnn/problem.hpp"

#include "fault.hpp"

#include <nlohmann/json.hpp>

namespace sim::cudnn {
namespace {

using nlohmann::json;

void require_simulated(bool holds, const char* what) {
  if (!holds) fail(CUDA_ERROR_NOT_SUPPORTED, "only ", what, " simulated");
}

Element element_of(const json& type, const json& compute) {
  if (compute == "CUDNN_DATA_FLOAT" && type == "CUDNN_DATA_HALF") return Element::f16;
  if (compute == "CUDNN_DATA_FLOAT" && type == "CUDNN_DATA_BFLOAT16") return Element::bf16;
  require_simulated(type == compute && (type == "CUDNN_DATA_FLOAT" || type == "CUDNN_DATA_DOUBLE"),
                    "float, double, and halves that are computed in float are");
  return type == "CUDNN_DATA_FLOAT" ? Element::f32 : Element::f64;
}

Tensor read_tensor(const json& graph, const json& name, const json& type) {
  for (const json& tensor : graph.at("tensors")) {
    if (tensor.at("name") != name) continue;
    require_simulated(tensor.at("dataType") == type, "tensors of one type are");
    require_simulated(tensor.at("dim").size() == 4 && tensor.at("vectCount") == 1, "plain 2-D images are");
    return {std::stoll(name.get<std::string>()), tensor.at("dim"), tensor.at("stride"),
            tensor.at("ptrAlignment")};
  }
  fail(CUDA_ERROR_INVALID_VALUE, "the plan has no tensor ", name.dump());
}

}  // namespace

Problem Problem::parse(const std::string& plan) try {
  const json whole = json::parse(plan);
  const json& graph = whole.at("operationGraph");
  require_simulated(graph.at("nodes").size() == 1, "graphs of one operation are");
  const json& node = graph.at("nodes").at(0);
  const json& type = graph.at("tensors").at(0).at("dataType");
  require_simulated(node.at("mode") == "CUDNN_CROSS_CORRELATION", "cross-correlation is");
  require_simulated(node.at("alpha") == 1 && node.at("beta") == 0, "alpha = 1 and beta = 0 are");

  const Role result = node.contains("Y") ? y : node.contains("dX") ? x : w;
  return {{read_tensor(graph, node.at(result == x ? "dX" : "X"), type),
           read_tensor(graph, node.at(result == w ? "dW" : "W"), type),
           read_tensor(graph, node.at(result == y ? "Y" : "dY"), type)},
          result,
          element_of(type, node.at("mathPrec")),
          node.at("pad"),
          node.at("stride"),
          node.at("dilation"),
          whole.at("engine").at("engineId")};
} catch (const json::exception& error) {
  fail(CUDA_ERROR_NOT_SUPPORTED, "cannot read the plan: ", error.what());
}

}  // namespace sim::cudnn
