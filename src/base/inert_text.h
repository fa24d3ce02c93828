#pragma once

#include <string>
#include <string_view>

namespace caravan {

/// Outside text made safe for a terminal, in place of `inert`'s content. Line feeds and tabs stay
/// and carriage returns go. Other control characters become their pictures, such as ␛, or U+FFFD,
/// as bad UTF-8 does. A text may be cut between any two characters.
void make_inert(std::string_view text, std::string& inert);
std::string inert_text(std::string_view text);

}  // namespace caravan
