#include "base/resources.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Gives the first or the second number in a file. A missing file, "max" and -1 all mean that there is no limit. */
static double read_number(const char *folder, const char *name, int which)
{
    char path[PATH_MAX + 64], text[64] = "", *next = text;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    double number = 0;
    for (int i = 0; i <= which && file && (i || fgets(text, sizeof text, file)); i++)
        number = strtod(next, &next);
    if (file)
        fclose(file);
    return number > 0 ? number : INFINITY;
}

static double memory_limit(const char *folder, bool unified)
{
    return unified ? fmin(read_number(folder, "memory.max", 0), read_number(folder, "memory.high", 0))
                   : read_number(folder, "memory.limit_in_bytes", 0);
}

/* It is NaN without a quota, which fmin ignores. */
static double core_limit(const char *folder, bool unified)
{
    return unified ? read_number(folder, "cpu.max", 0) / read_number(folder, "cpu.max", 1)
                   : read_number(folder, "cpu.cfs_quota_us", 0) / read_number(folder, "cpu.cfs_period_us", 0);
}

static bool is_listed(char *list, const char *name)
{
    for (const char *word; (word = strsep(&list, ","));)
        if (strcmp(word, name) == 0)
            return true;
    return false;
}

/* The limit may lie on any ancestor: Slurm puts it on the job, and not on the task. In a container, the process's own
 * group may be mounted as the root, under a path that does not exist there. */
static double least_limit(const char *root, const char *controller, double (*limit)(const char *, bool))
{
    char folder[PATH_MAX], line[PATH_MAX];
    double least = INFINITY;
    snprintf(folder, sizeof folder, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(folder, "re");
    while (groups && fgets(line, sizeof line, groups)) {
        char *path = line;
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        const bool unified = path && !*controllers;
        if (!path || !(unified || is_listed(controllers, controller)))
            continue;
        path[strcspn(path, "\n")] = 0;
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = 0;
            snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, unified ? "" : controller, path);
            least = fmin(least, limit(folder, unified));
        }
    }
    if (groups)
        fclose(groups);
    return least;
}

size_t usable_memory(const char *root)
{
    const double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)fmin(installed, least_limit(root, "memory", memory_limit));
}

int usable_cores(const char *root)
{
    cpu_set_t mask;
    const int allowed = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : 1;
    return (int)fmax(1, fmin(allowed, round(least_limit(root, "cpu", core_limit))));
}
