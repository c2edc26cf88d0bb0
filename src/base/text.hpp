#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/memory.hpp"
#include "base/status.hpp"

namespace gpuevent {

using Name = char[EVT_MAX_NAME + 1];

// Cuts the text if it does not fit.
template <size_t Size>
void copy_text(char (&target)[Size], std::string_view text) {
    const size_t length = std::min(text.size(), Size - 1);
    std::copy_n(text.data(), length, target);
    target[length] = '\0';
}

inline Buffer<char> duplicate_text(std::string_view text) {
    Buffer<char> copy = zeroed_buffer<char>(text.size() + 1);
    if (copy) std::copy(text.begin(), text.end(), copy.get());
    return copy;
}

[[nodiscard]] inline Status read_name(const char* text, const char* what, std::string_view& name) {
    if (text == nullptr) return fail(EVT_ERROR_INVALID_ARGUMENT, "the %s is NULL", what);
    name = {text, strnlen(text, EVT_MAX_NAME + 1)};
    if (name.size() <= EVT_MAX_NAME) return EVT_OK;
    return fail(EVT_ERROR_LIMIT, "the %s is longer than %d bytes; shorten it", what, EVT_MAX_NAME);
}

} // namespace gpuevent
