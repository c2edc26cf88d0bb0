#pragma once

namespace test::detail {

int run_catch(int argc, char** argv);
int visible_cases();

} // namespace test::detail
