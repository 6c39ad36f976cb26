#pragma once

// All of Troupe's API.
#include <troupe/main.h>
