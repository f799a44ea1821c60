/* The dashboard's first screen with --hosts: a row for each machine, above the GPUs of the chosen
 * one. Start from {0}. */
#pragma once

#include "model/remote.h"
#include "tui/input.h"

struct overview {
    int chosen, scroll, page_height;
};

void overview_draw(struct overview *overview, struct remotes remotes, struct canvas *canvas);
enum action overview_apply(struct overview *overview, struct remotes remotes,
                           const struct canvas *canvas, struct input input);
