/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* base/error.h has a `fail` of its own. */
#undef fail

#define TEST(name) static void name(__attribute__((unused)) void **state)
/* Names the row of a table that does not hold. */
#define assert_row(condition, row) ((condition) ? (void)0 : (print_error("row %zu\n", row), assert_true(condition)))
