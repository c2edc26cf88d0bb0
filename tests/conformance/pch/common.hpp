// Precompiled, which halves the time that the conformance suite takes to build. Each file still
// includes what it uses.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <fstream>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "support/catch.hpp"
