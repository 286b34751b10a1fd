/* The rules that each row of the program's own gauge table must keep. */
#include "decode/hwp/measure.h"
#include "tests/support/check.h"
#include "tui/options/conditions.h"
#include "views/reports/metric_table.h"

#include <string.h>

TEST(each_row_is_whole_and_its_own)
{
    GAUGE_EACH (row) {
        assert_ptr_equal(gauge_row(row->gauge), row);
        assert_in_range(row->gauge, 0, UINT8_MAX);
        assert_in_range(strlen(row->key), 1, 32);
        assert_int_equal(strspn(row->key, "abcdefghijklmnopqrstuvwxyz0123456789_"),
                         strlen(row->key));
        assert_non_null(row->label);
        assert_true(row->home == HOME_POWER ? row->help != NULL : row->scope == SCOPE_CPU);
        assert_false(row->over_time == OVER_TIME_PEAK && row->across == ACROSS_SUM);
        GAUGE_EACH (other)
            assert_true(other == row || strcmp(other->key, row->key) != 0);
    }
}

TEST(no_gauge_takes_the_name_of_another_metric_or_condition)
{
    struct metric_table metrics = metric_table_make();
    ARRAY_EACH (metric, &metrics)
        assert_ptr_equal(metric_table_find(&metrics, metric->name), metric);
    ARRAY_FREE(&metrics);
    GAUGE_EACH (row) {
        struct bytes text = {0};
        struct threshold threshold = {0};
        bytes_printf(&text, "%s>+1%%", row->key);
        condition_parse_threshold((const char *)text.items, &threshold, &(struct fault){0});
        bool is_offered = row->home == HOME_POWER && row->across != ACROSS_NONE && !row->state;
        assert_true(!is_offered || threshold.metric_name == row->key);
        ARRAY_FREE(&text);
    }
}

TEST(each_measure_has_a_use_and_one_from_a_later_version_has_none)
{
    for (unsigned measure = 0; measure < MEASURE_COUNT; measure++) {
        const struct measure_row *row = measure_row(measure);
        assert_int_not_equal(row->use, USE_NONE);
        assert_true(row->use == USE_AS_IDLE_LIMIT || gauge_row(row->gauge)->home == HOME_HWP);
    }
    assert_int_equal(measure_row(MEASURE_COUNT)->use, USE_NONE);
    assert_false(measure_restrains(MEASURE_COUNT, 50));
}

RUN_TESTS(T(each_row_is_whole_and_its_own),
          T(no_gauge_takes_the_name_of_another_metric_or_condition),
          T(each_measure_has_a_use_and_one_from_a_later_version_has_none))
