/* The line of the cursor and the marks. */
#include "tests/support/check.h"

#include "tests/support/capture.h"

static void mark_beside_cursor(struct rig *rig, int cells)
{
    struct bytes facts = {0}, chunk = {0};
    struct event mark = event_make(FACT_MARK, 0, 0);
    mark.mark.at_ns = rig->view.cursor_ns + cells * rig->view.layout.cell_ns;
    fact_put(&facts, &mark, NULL);
    model_take(rig->model, chunk_encode_facts(&chunk, &facts));
    ARRAY_FREE(&facts);
    ARRAY_FREE(&chunk);
}

TEST(the_cursor_s_label_makes_way_for_marks)
{
    struct rig rig;
    rig_open_scenario(&rig, "laptop", 100, 30);
    rig_keys(&rig, "Home");
    for (int i = 0; i < 20; i++)
        rig_keys(&rig, "Right");
    assert_contains(rig_screen(&rig), " ▲ 5.00 s\n");
    mark_beside_cursor(&rig, 3);
    assert_contains(rig_screen(&rig), " 5.00 s ▲  A\n");
    mark_beside_cursor(&rig, -2);
    assert_contains(rig_screen(&rig), " 5.00 s A ▲  B\n");
    rig_close(&rig);
}

RUN_TESTS(T(the_cursor_s_label_makes_way_for_marks))
