#include "harness/report.hpp"

#include <cmath>
#include <exception>
#include <iomanip>
#include <iostream>
#include <sstream>

namespace bench {
namespace {

std::string with_unit(const std::string& number, const std::string& unit) {
    return number + (unit.empty() || unit == "x" || unit == "%" ? "" : " ") + unit;
}

std::string bound(const char* relation, double limit, const std::string& unit) {
    std::ostringstream text;
    text << relation << ' ' << std::setprecision(3) << limit;
    return with_unit(text.str(), unit);
}

std::string one_cell(const std::string& text) {
    std::string cell;
    for (const char letter : text) {
        if (letter == '|') cell += '\\';
        cell += letter == '\n' ? ' ' : letter;
    }
    return cell;
}

} // namespace

std::string quantity(double value, const std::string& unit) {
    if (std::isnan(value)) return "-";
    const double size = std::abs(value);
    int decimals = size < 10 ? 2 : 1;
    if (size >= 1000 || value == std::round(value)) decimals = 0;
    std::ostringstream text;
    text << std::fixed << std::setprecision(decimals) << value;
    return with_unit(text.str(), unit);
}

std::string signed_quantity(double value, const std::string& unit) {
    return std::string(value > 0 ? "+" : "").append(quantity(value, unit));
}

void print_table_head(std::initializer_list<std::string> cells) {
    std::cout << '\n';
    print_table_row(cells);
    for (size_t column = 0; column < cells.size(); ++column) std::cout << "|---";
    std::cout << "|\n";
}

void print_table_row(std::initializer_list<std::string> cells) {
    for (const std::string& cell : cells) std::cout << "| " << one_cell(cell) << ' ';
    std::cout << "|\n" << std::flush;
}

void Report::speedup_at_least(Text name, Pair cost, Text unit, double factor) {
    const double speedup = cost.baseline / cost.ours;
    row(name, cost, unit, quantity(speedup, "x") + " faster", bound("≥", factor, "x"),
        speedup >= factor);
}

void Report::ratio_at_least(Text name, Pair pair, Text unit, double limit) {
    const double ratio = pair.ours / pair.baseline;
    row(name, pair, unit, quantity(ratio, "x"), bound("≥", limit, "x"), ratio >= limit);
}

void Report::ratio_at_most(Text name, Pair pair, Text unit, double limit) {
    row(name, pair, unit, quantity(pair.ours / pair.baseline, "x"), bound("≤", limit, "x"),
        pair.baseline > 0 && pair.ours <= limit * pair.baseline);
}

void Report::difference_at_most(Text name, Pair pair, Text unit, double limit) {
    const double difference = pair.ours - pair.baseline;
    row(name, pair, unit, signed_quantity(difference, unit), bound("≤", limit, unit + " more"),
        difference <= limit);
}

void Report::at_most(Text name, Pair pair, Text unit, double limit) {
    row(name, pair, unit, "", bound("≤", limit, unit), pair.ours <= limit);
}

void Report::row(Text name, Pair pair, Text unit, Text comparison, Text target, bool met) {
    if (!met && outcome_ == Outcome::ok) outcome_ = Outcome::missed;
    print({name, quantity(pair.ours, unit), quantity(pair.baseline, unit), comparison, target,
           met ? "ok" : "MISS"});
}

void Report::note(Text name, Pair pair, Text unit, Text comparison) {
    print({name, quantity(pair.ours, unit), quantity(pair.baseline, unit), comparison, "", ""});
}

void Report::attempt(Text name, const std::function<void()>& rows) {
    try {
        rows();
    } catch (const std::exception& error) {
        outcome_ = Outcome::failed;
        print({name, "", "", error.what(), "", "FAILED"});
    }
}

void Report::skip(Text reason) {
    if (outcome_ == Outcome::ok) outcome_ = Outcome::skipped;
    std::cout << "\nSkipped: " << reason << '\n' << std::flush;
}

void Report::print(std::initializer_list<std::string> cells) {
    if (!head_printed_) {
        print_table_head({"Case", "Ours", "Baseline", "Comparison", "Target", "Result"});
    }
    head_printed_ = true;
    print_table_row(cells);
}

} // namespace bench
