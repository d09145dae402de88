// The CSV files that the fit sample reads, and those that it refuses.
#include "../io/scratch.hpp"
#include "common/stream.hpp"
#include "fitting/observations.hpp"

using namespace testing;
using samples::fitting::Observations;
using samples::fitting::Reading;

namespace {

Observations read_csv(std::string_view bytes, const Reading& reading = {}) {
  const Scratch folder;
  write_file(folder / "data.csv", bytes);
  return samples::fitting::read_observations(folder / "data.csv", reading);
}

void check_points(const std::string& bytes, const Reading& reading = {}) {
  INFO(bytes);
  const Observations data = read_csv(bytes, reading);
  CHECK(data.x == std::vector{0.5, 2.0, 3.0});
  CHECK(data.y == std::vector{1234.5, -4.25, 0.001});
}

std::string utf16(std::string_view ascii, bool is_big_endian) {
  std::string bytes = is_big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : ascii) bytes += is_big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

}  // namespace

TEST_SUITE("fit") {
  TEST_CASE("every way to save a sheet gives the same points") {
    for (const char* bytes : {
             "0.5,1234.5\n2,-4.25\n3,1e-3",
             "\uFEFF0.5,1234.5\r\n\r\n2,-4.25\r\n,\r\n3,1E-03\r\n",
             "t,v\r.5, +1234.5\r2., -4.25\r3, 0.001\r",
             "\"t\",\"v, \"\"raw\"\"\nin mV\"\n\"0.5\",\"1,234.5\"\n\"2\",\"-4.25\"\n\"3\",\"0.001\"\n",
             "sep=;\nt;note;v\n0,5;a, b;1.234,5\n2;;\u22124,25\n3;5\" pipe;1,00E-03\n",
             "0,5;1\u00a0234,5\n2,0;-4,25\n3,0;0,001\n",
             "0.5;1'234.5\n2;-4.25\n3;0.001\n",
             "t\tv\n0,5\t1234,5\n2\t-4,25\n3\t0,001\n",
             "# y x\n  1234,5   0,5\n# paused\n -4,25 2,0\n 0,001 3,0\n",
             "Run 7,,\nTemperature,25,\n\n,t,v\n,s,mV\n,0.5,1234.5\n,2,-4.25\n,3,0.001\n",
             "t,v\n50%,\"$1,234.50\"\n200%,($4.25)\n300.0%, $  0.001 \n",
             "t;v\n50 %;1.234,50 \u20ac\n200 %;-4,25\u00a0\u20ac\n300 %;0,001 \u20ac\n",
             "(1),(2)\n0.5,1234.5\n2,-\u00a34.25\n3,0.001\n",
             ",t,v\n0,0.5,1234.5\n1,2,-4.25\n2,3,0.001\n",
             "day,Y,error,X\n2024-01-02,1234.5,1,0.5\n2024-01-03,-4.25,1,2\n2024-01-04,0.001,#N/A,3\n,,1,\n",
         })
      check_points(bytes);
    for (const bool is_big_endian : {false, true})
      check_points(utf16("t\tv\r\n0.5\t1234.5\r\n2\t-4.25\r\n3\t0.001\r\n", is_big_endian));

    const std::string three = "v,n,\xB5s\n1234.5,7,0.5\n-4.25,8,2\n0.001,9,3\n";  // In Windows-1252.
    check_points(three, {.x = "\u00b5s"});
    check_points(three, {.x = "3", .y = "V"});
    CHECK(read_csv(three).had_choice);
    CHECK(read_csv("time,mass\ns,kg\n1,2\n").y_name == "mass");
    CHECK(read_csv("Operator,Kim\ntime,mass\n1,2\n").y_name == "mass");
    CHECK(read_csv("1;1,234\n").y[0] == 1.234);
    CHECK(read_csv("1\t1.234\n").y[0] == 1.234);
    CHECK(read_csv("1\t1,234\n", {.decimal_mark = '.'}).y[0] == 1234);
  }

  TEST_CASE("a bad sheet is refused, with the line and the remedy") {
    const auto refusal = [](std::string_view bytes) {
      return message_of<samples::DataError>([&] { read_csv(bytes); });
    };
    check_mentions(refusal("t,\"v\nmV\"\r\n\r\n1,2\r\n2,3 kg\r\n3,4\r\n"),
                   {"line 5", "\"3 kg\"", "plain number"});
    check_mentions(refusal("1,oops\n2,3\n3,4\n"), {"line 1", "\"oops\" in column 2"});
    check_mentions(refusal("t,v\n#DIV/0!,1\n2,3\n3,4\n"), {"line 2", "\"#DIV/0!\" in column \"t\""});
    check_mentions(refusal("t,v\n1,2\n2,\n3,4\n"), {"line 3", "is empty", "delete the row"});
    for (const std::string cell :
         {"nan", "inf", "1e999", "--1", "(-1.5)", "$1%", "$", "0x10", "1.2.3", "\"3"})
      check_mentions(refusal("1,2\n2," + cell + "\n3,\"4\"\n"), {"line 2", "not a finite number"});
    check_mentions(refusal("t,v\n1,5,2,5\n"), {"line 2", "4 cells", "put quotes"});
    check_mentions(refusal("1,2\n2,3,5\n3,4\n"), {"line 2", "3 cells"});
    check_mentions(refusal("1;0,5\n2;1.5\n3;2,5\n"), {"line 2", "decimal comma", "--decimal"});
    check_mentions(refusal("1;7\n2;1.234\n"), {"line 2", "decimals or thousands", "--decimal"});
    check_mentions(refusal("1,7\n2,\"1,234\"\n"), {"line 2", "decimals or thousands"});
    check_mentions(refusal("v\n1\n2\n"), {"two numbers", "columns of their own"});
    check_mentions(refusal("\n"), {"is empty"});
    check_mentions(refusal("PK\3\4"), {"workbook", "as CSV"});
    check_mentions(refusal(utf16("1,2\n", false).substr(2)), {"encoding", "UTF-8"});
  }
}
