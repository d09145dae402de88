#include "problem.hpp"

#include <sinter/creation.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <limits>
#include <numeric>
#include <sstream>
#include <tuple>
#include <utility>

#include "common/json_line.hpp"
#include "common/pictures.hpp"
#include "common/stream.hpp"
#include "numerals.hpp"

namespace samples::fitting {
namespace {

using sinter::ir::text;

std::string list_of(const std::vector<Model>& models) {
  std::string list;
  for (const Model& model : models)
    list += text("  ", std::left, std::setw(12), model.name, "y = ", model.equation, '\n');
  return list;
}

std::size_t chosen_model(const Flags& flags, const std::vector<Model>& models) {
  if (!flags.has("model")) throw UsageError("--model is needed. Give one of these:\n" + list_of(models));
  std::vector<std::string> names(models.size());
  std::transform(models.begin(), models.end(), names.begin(), [](const Model& model) { return model.name; });
  return static_cast<std::size_t>(std::find(names.begin(), names.end(), flags.choice("model", names)) -
                                  names.begin());
}

std::optional<Numbers> given_start(const Flags& flags, const Model& model) {
  if (!flags.has("start")) return {};
  std::istringstream words(flags.words.at("start"));
  Numbers start;
  for (std::string word; std::getline(words >> std::ws, word, ',');)
    start.push_back(read_numeral(word, '.').value_or(NAN));
  if (start.size() == model.roles.size() &&
      std::none_of(start.begin(), start.end(), [](double b) { return std::isnan(b); }))
    return start;
  throw UsageError(text("--start is \"", words.str(), "\". Give ", model.roles.size(),
                        " numbers with commas between them, for y = ", model.equation, '.'));
}

Observations given_data(const Flags& flags, const Model& model) {
  const std::filesystem::path file = flags.path("data");
  if (file.empty()) throw UsageError("Name a CSV file, with columns for x and y.");
  if (std::error_code absent; std::filesystem::equivalent(file, flags.path("plot"), absent))
    throw UsageError("--plot would overwrite the data. Name another file.");
  Reading reading;
  if (flags.has("x-column")) reading.x = flags.words.at("x-column");
  if (flags.has("y-column")) reading.y = flags.words.at("y-column");
  if (flags.has("decimal"))
    reading.decimal_mark = flags.choice("decimal", {"point", "comma"}) == "point" ? '.' : ',';
  Observations data = read_observations(file, reading);

  Numbers places = data.x;
  std::sort(places.begin(), places.end());
  places.erase(std::unique(places.begin(), places.end()), places.end());
  const std::size_t count = model.roles.size();
  if (data.x.size() > count && places.size() >= count) return data;
  throw DataError(text(file, " has too few points: ", data.x.size(), ", with ", places.size(),
                       " different x. The ", count, " parameters of ", model.name, " and their errors need ",
                       count + 1, ", with ", count, " different x. Add rows, or choose a simpler model."));
}

std::string spelt_out(const Numbers& parameters) {
  std::string list;
  for (const double parameter : parameters) list += text(list.empty() ? "" : ",", parameter);
  return list;
}

}  // namespace

std::string summary_of(const std::vector<Model>& models) {
  return "Fits a curve to two columns of a CSV file, by least squares. The models are:\n\n" + list_of(models);
}

Recipe fit_recipe() {
  return {
      .trains = false,
      .flags = {
          {"data", "The CSV file. The flag itself may be left out", "FILE", "", true},
          {"model", "One of the models above", "NAME"},
          {"start", "The parameters to start from (default: the best of many guesses)", "B1,B2,..."},
          {"x-column", "The heading or number of x's column (default: x, or the first with numbers)", "NAME"},
          {"y-column", "The same for y (default: y, or the next with numbers)", "NAME"},
          {"decimal", "point or comma, where the numbers leave it open", "MARK"},
          {"plot", "Draw the points and the curve in FILE, as SVG", "FILE"}}};
}

Problem::Problem(const Flags& flags, const std::vector<Model>& models)
    : index_(chosen_model(flags, models)),
      model_(models[index_]),
      start_(given_start(flags, model_)),
      plot_(flags.output("plot")),
      prints_json_(flags.json),
      data_(given_data(flags, model_)) {}

Fit Problem::solve(Solver solver) const {
  constexpr int most_steps = 2000;
  return solver(index_, data_, start_ ? *start_ : best_guess(solver), most_steps);
}

Numbers Problem::best_guess(Solver solver) const {
  constexpr std::size_t guesses_per_parameter = 16, most_points = 1000;
  constexpr int most_steps = 150;
  const Observations few = data_.thinned(most_points);
  const std::vector<Numbers> starts = guesses(model_.roles, few, guesses_per_parameter * model_.roles.size());
  std::vector<Fit> fits;
  double least = INFINITY;
  for (const Numbers& start : starts) {
    const Fit fit = solver(index_, few, start, most_steps);
    if (!fit.at.is_finite()) continue;
    fits.push_back(fit);
    least = std::min(least, fit.at.squares());
  }
  if (fits.empty()) return starts[0];

  // One curve can have several spellings, such as with a negative width. Prefer the one most like the
  // guesses.
  const double rounding = 1e-24 * std::inner_product(few.y.begin(), few.y.end(), few.y.begin(), 0.0);
  const auto rank = [&](const Fit& fit) {
    const Numbers& b = fit.at.parameters();
    double last_place = -std::numeric_limits<double>::infinity();
    int oddities = 0;
    for (std::size_t i = 0; i < b.size(); ++i) {
      if (model_.roles[i] == Role::width && b[i] < 0) ++oddities;
      if (model_.roles[i] == Role::place && b[i] < std::exchange(last_place, b[i])) ++oddities;
    }
    return std::tuple(fit.at.squares() > least * (1 + 1e-9) + rounding, oddities, fit.at.squares());
  };
  return std::min_element(fits.begin(), fits.end(),
                          [&](const Fit& a, const Fit& b) { return rank(a) < rank(b); })
      ->at.parameters();
}

Numbers Problem::errors_of(const Fit& fit) const {
  const std::string where = spelt_out(fit.at.parameters());
  const std::string remedy =
      text(" Check that the model suits ", data_.y_name, " against ", data_.x_name, ". Then ",
           start_ ? "give another --start, or leave it out to have one guessed."
                  : "give a --start, or shift x to begin near 0.");
  if (!fit.at.is_finite())
    throw std::runtime_error("The model or its slope is not finite at " + where + '.' + remedy);
  if (!fit.has_converged)
    throw std::runtime_error(
        text("The fit is still moving after ", fit.steps, " steps, at ", where, '.', remedy));
  if (std::optional<Numbers> errors = fit.at.standard_errors(data_.x.size())) return *errors;
  throw std::runtime_error("The fit ended at " + where +
                           ", where the data do not determine every parameter." + remedy);
}

void Problem::report(const Fit& fit) const {
  const Numbers &parameters = fit.at.parameters(), errors = errors_of(fit);
  const auto points = std::ssize(data_.x), freedom = points - std::ssize(parameters);
  const double deviation = std::sqrt(fit.at.squares() / static_cast<double>(freedom));
  if (!plot_.empty()) plot(fit);

  std::cout << "y = " << model_.equation << "\nfitted to " << data_.y_name << " against " << data_.x_name
            << ", at " << points << " points.\n";
  if (data_.had_choice) std::cout << "Other columns have numbers too: --x-column and --y-column choose.\n";
  std::cout << "\n               value  standard error\n";
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    std::cout << text('b', i + 1, std::setprecision(9), std::setw(18), parameters[i], std::setprecision(6),
                      std::setw(16), errors[i], '\n');
  }
  std::cout << text("\nresidual sum of squares ", std::setprecision(9), fit.at.squares(),
                    "\nresidual standard deviation ", deviation, ", with ", freedom, " degrees of freedom\n");
  if (!prints_json_) return;
  std::cout << JsonLine()
                   .add("model", model_.name)
                   .add("parameters", parameters)
                   .add("standard_errors", errors)
                   .add("residual_sum_of_squares", fit.at.squares())
                   .add("residual_standard_deviation", deviation)
                   .add("points", std::int64_t{points})
                   .add("x", data_.x_name)
                   .add("y", data_.y_name);
}

void Problem::plot(const Fit& fit) const {
  constexpr std::size_t most_dots = 5000, curve_points = 600;
  const auto [left, right] = std::minmax_element(data_.x.begin(), data_.x.end());
  Numbers x(curve_points);
  for (std::size_t i = 0; i < curve_points; ++i)
    x[i] = std::lerp(*left, *right, static_cast<double>(i) / (curve_points - 1));
  Model::Tensors parameters;
  parameters.reserve(model_.roles.size());
  for (const double parameter : fit.at.parameters())
    parameters.push_back(sinter::full<double>({}, parameter));
  const Numbers y = model_.slopes_and_value(sinter::tensor(x), parameters).back().to_vector();
  const Observations dots = data_.thinned(most_dots);
  write_scatter(plot_, {"y = " + model_.equation, data_.x_name, data_.y_name}, {dots.x, dots.y}, {x, y});
}

}  // namespace samples::fitting
