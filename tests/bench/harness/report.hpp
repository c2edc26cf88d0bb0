// Prints a group's rows as a Markdown table, each as soon as it is known.
#pragma once

#include <functional>
#include <initializer_list>
#include <limits>
#include <string>

namespace bench {

enum class Outcome : unsigned char { ok = 0, missed = 1, failed = 2, skipped = 77 };

constexpr double no_baseline = std::numeric_limits<double>::quiet_NaN();

struct Pair {
    double ours;
    double baseline = no_baseline;
};

// Three significant digits or more, then the unit. "-" for no_baseline.
std::string quantity(double value, const std::string& unit = "");
std::string signed_quantity(double value, const std::string& unit);

void print_table_head(std::initializer_list<std::string> cells);
void print_table_row(std::initializer_list<std::string> cells);

class Report {
public:
    using Text = const std::string&;

    // Targets on baseline / ours, ours / baseline, ours - baseline, and ours alone.
    void speedup_at_least(Text name, Pair cost, Text unit, double factor);
    void ratio_at_least(Text name, Pair pair, Text unit, double limit);
    void ratio_at_most(Text name, Pair pair, Text unit, double limit);
    void difference_at_most(Text name, Pair pair, Text unit, double limit);
    void at_most(Text name, Pair pair, Text unit, double limit);
    // Any other target.
    void row(Text name, Pair pair, Text unit, Text comparison, Text target, bool met);
    // A row without a target.
    void note(Text name, Pair pair, Text unit, Text comparison = "");

    // Runs `rows`. An exception becomes a FAILED row, so that the group goes on.
    void attempt(Text name, const std::function<void()>& rows);
    // Says why the group cannot run here; this is no failure.
    void skip(Text reason);

    [[nodiscard]] Outcome outcome() const { return outcome_; }

private:
    void print(std::initializer_list<std::string> cells);

    Outcome outcome_ = Outcome::ok;
    bool head_printed_ = false;
};

} // namespace bench
