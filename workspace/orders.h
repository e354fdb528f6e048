/*
 * What the watcher asks of the mounter. Each order is one message: a letter and a text, which is a path in the areas
 * unless noted. The watcher reads what sandboxes write, so the mounter checks each order.
 */
#pragma once

enum order {
    ORDER_COVER_UNREADABLE = 'u',
    ORDER_COVER_HIDDEN = 'h',
    ORDER_COVER_PROTECTED = 'p',
    ORDER_LIFT = 'l',
    ORDER_FORBID = 'f', /* in the first look only: a file that would redirect git, if it appeared */

    /* In the first look only. Each text is a glob for struct path_lists. */
    ORDER_ADD_PROTECT = 'P',
    ORDER_ADD_HIDE = 'H',
    ORDER_ADD_EXEMPT = 'E',

    ORDER_TELL_TRACKED = 't',
    ORDER_TELL_APPEARED = 'a',
    ORDER_TELL_CREATED = 'c', /* this and the next are for the exit summary */
    ORDER_TELL_CHANGED = 'g',

    /* These have no path. */
    ORDER_TELL_BLIND = 'b',
    ORDER_UNCONFINED = 'x', /* why it cannot become a reader */
    ORDER_BUSY = 'y',       /* a later look begins */
    ORDER_SETTLED = 's',    /* a look has ended; the number of marks */
    ORDER_DONE = 'd',       /* the last look has ended */
};

/* Of protected paths that appear, and again of all findings, before the exit summary. */
enum { MOST_REPORTS = 200 };
