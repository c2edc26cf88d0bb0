// A string argument on its way to the C ABI.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_TEXT_HPP
#define GPUEVENT_CPP_TEXT_HPP

#include <string>
#include <type_traits>

#include "error.hpp"

namespace gpuevent::detail {

// Takes any string type or a path. It refuses a NUL inside, where C would cut the text short.
class Text {
public:
    Text(const char* text) noexcept : text_(text) {}
    Text(const std::string& text) : text_(whole(text)) {}

    template <class String,
              std::enable_if_t<std::is_class_v<String> &&
                                   std::is_constructible_v<std::string, const String&>,
                               int> = 0>
    Text(const String& text) : copy_(text), text_(whole(copy_)) {}

    Text(const Text&) = delete;
    Text(Text&&) = delete;
    Text& operator=(const Text&) = delete;
    Text& operator=(Text&&) = delete;
    ~Text() = default;

    [[nodiscard]] const char* c_str() const noexcept { return text_; }

private:
    static const char* whole(const std::string& text) {
        if (text.find('\0') != std::string::npos) {
            refuse_argument("a name, label or path cannot hold a NUL byte");
        }
        return text.c_str();
    }

    std::string copy_;
    const char* text_;
};

} // namespace gpuevent::detail

#endif
