// The fit sample, run as a user runs it.
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "result.hpp"

using namespace testing;

namespace {

const nlohmann::json& scipy_fits() {
  static const auto fits = nlohmann::json::parse(read_file(EXPECTED_DIR "/expected_fits.json"));
  return fits;
}

/// Runs in a folder that has each model's points, in a file of its name.
Outcome fit(const Scratch& folder, const std::string& arguments) {
  for (const auto& [model, want] : scipy_fits().items()) {
    std::string csv = "hour,mass <g>\n";
    for (int x = 0; const auto& y : want.at("y")) csv += std::to_string(++x) + ',' + y.dump() + '\n';
    write_file(folder / model, csv);
  }
  return run_shell("cd '" + folder.path().string() + "' && " SAMPLES "/fit --json " + arguments);
}

void check_digits(const Outcome& run, const nlohmann::json& want) {
  const auto near = [](const nlohmann::json& value) {
    return doctest::Approx(value.get<double>()).epsilon(1e-7).scale(0);
  };
  const nlohmann::json got = result_of(run);
  INFO(run.output);
  for (const char* list : {"parameters", "standard_errors"}) {
    REQUIRE(got.at(list).size() == want.at(list).size());
    for (std::size_t i = 0; i < want.at(list).size(); ++i)
      CHECK(got.at(list)[i].get<double>() == near(want.at(list)[i]));
  }
  CHECK(got.at("residual_sum_of_squares").get<double>() == near(want.at("residual_sum_of_squares")));
}

std::string from_start(const std::string& model) {
  return model + " --model " + model + " --start " + scipy_fits().at(model).at("start").get<std::string>();
}

}  // namespace

TEST_SUITE("fit devices") {
  TEST_CASE("fit agrees with SciPy") {
    const Scratch folder;
    for (const std::string model : {"logistic", "two-peaks"})
      check_digits(fit(folder, from_start(model)), scipy_fits().at(model));
  }
}

TEST_SUITE("fit") {
  TEST_CASE("fit needs no start") {
    const Scratch folder;
    for (const auto& [model, want] : scipy_fits().items())
      check_digits(fit(folder, model + " --model " + model), want);

    write_file(folder / "doubling", "0,-1\n1,1\n2,5\n3,13\n4,29\n");  // 2 exp(x log 2) - 3, with no noise.
    const nlohmann::json exact = result_of(fit(folder, "doubling --model decay")).at("parameters");
    CHECK(exact == nlohmann::json{2, -0.693147181, -3});
  }

  TEST_CASE("fit draws each point, and the curve through them") {
    const Scratch folder;
    result_of(fit(folder, from_start("logistic") + " --plot fit.svg"));
    const std::string svg = read_file(folder / "fit.svg");
    check_mentions(svg, {">hour<", ">mass &lt;g&gt;<", "b1 / (1 + exp(b2 - b3 x))"});
    std::istringstream line(svg.substr(svg.find("points='") + 8));
    double x = 0, y = 0, dot_x = 0, dot_y = 0;
    char comma = 0;
    int dots = 0;
    for (std::size_t at = svg.find("cx='"); at != std::string::npos; at = svg.find("cx='", at + 1), ++dots) {
      dot_x = std::stod(svg.substr(at + 4));
      dot_y = std::stod(svg.substr(svg.find("cy='", at) + 4));
      while (x < dot_x && line >> x >> comma >> y) continue;
      CHECK(std::abs(y - dot_y) < 8);  // Pixels: about four times the noise.
    }
    CHECK(dots == 37);
  }

  TEST_CASE("fit says why it has no answer") {
    const Scratch folder;
    const auto check_refused = [&](const std::string& arguments, int status, std::string_view phrase) {
      const Outcome run = fit(folder, arguments);
      CHECK_MESSAGE(run.status == status, run.output);
      check_mentions(run.output, {phrase});
    };
    write_file(folder / "few", "1,2\n1,3\n2,4\n2,5\n");
    write_file(folder / "flat", "1,0\n2,0\n3,0\n4,0\n");
    check_refused("peak", 2, "saturation  y = b1 (1 - exp(-b2 x))");
    check_refused("--model peak", 2, "Name a CSV file");
    check_refused("peak --model peak --start 1,2", 2, "Give 3 numbers");
    check_refused("peak --model peak --start 1,2,x", 2, "Give 3 numbers");
    check_refused("peak --model peak --y-column weight", 2, "from 1 to 2, or one of \"hour\", \"mass <g>\"");
    check_refused("peak --model peak --plot ./peak", 2, "would overwrite the data");
    check_refused("few --model peak", 1, "too few points: 4, with 2 different x");
    check_refused("peak --model peak --start 1,0,1", 1, "not finite at 1,0,1");
    check_refused("flat --model decay", 1, "do not determine every parameter");
  }
}

TEST_SUITE("fit nist") {
  TEST_CASE("fit reaches NIST's certified values, from both of its starts and from none") {
    const char* nist = std::getenv("SINTER_NIST_DIR");
    if (nist == nullptr) {
      MESSAGE("SINTER_NIST_DIR does not name a folder with NIST's .dat files");
      return;
    }
    const Scratch folder;
    for (const auto& [set, model] : {std::pair("Misra1a.dat", "saturation"),
                                     {"Rat42.dat", "logistic"},
                                     {"Eckerle4.dat", "peak"},
                                     {"Gauss1.dat", "two-peaks"}}) {
      const fs::path file = fs::absolute(nist) / set;
      std::istringstream lines(read_file(file));
      std::string starts[] = {"", "", ""};
      nlohmann::json certified;
      for (std::string line; std::getline(lines, line);) {
        std::string name, equals, first, second;
        double value = 0, error = 0;
        if (line.starts_with("Residual Sum of Squares:"))
          certified["residual_sum_of_squares"] = std::stod(line.substr(24));
        if (!(std::istringstream(line) >> name >> equals >> first >> second >> value >> error) ||
            equals != "=")
          continue;
        starts[0] += (name == "b1" ? " --start " : ",") + first;
        starts[1] += (name == "b1" ? " --start " : ",") + second;
        certified["parameters"].push_back(value);
        certified["standard_errors"].push_back(error);
      }
      for (const std::string& start : starts)
        check_digits(fit(folder, "'" + file.string() + "' --model " + model + start), certified);
    }
  }
}
