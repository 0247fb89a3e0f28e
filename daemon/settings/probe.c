#include "settings/probe.h"

#include "base/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void print(FILE *out, const char *verdict, const char *topic, const char *finding, const char *cure)
{
    fprintf(out, "%s\t%s\t", verdict, topic);
    for (const char *c = finding; *c; c++)
        fputc((unsigned char)*c < ' ' ? ' ' : *c, out);
    fprintf(out, "\t%s\n", cure);
}

static void probe_cuda(FILE *out, bool required, int card)
{
    quarkd_error found;
    const bool has_gpu = cuda_probe_driver(&found) == QUARKD_OK;
    print(out,
          has_gpu    ? "ok"
          : required ? "failed"
                     : "warning",
          "driver", found.message,
          has_gpu ? ""
                  : "Until nvidia-smi lists a GPU for this user, with a driver for this CUDA, quarkd runs on the CPU.");
    const bool compiles = cuda_probe_compiler(&found) == QUARKD_OK;
    print(out,
          compiles              ? "ok"
          : has_gpu || required ? "failed"
                                : "warning",
          "nvrtc", found.message,
          compiles ? "" : "Install the CUDA toolkit that quarkd was built with, or build it again with CUDA_HOME set.");
    if (!has_gpu || !compiles)
        return;
    const quarkd_status status = cuda_probe_card(card, &found);
    print(out,
          !status                 ? "ok"
          : status == QUARKD_BUSY ? "warning"
                                  : "failed",
          "card", found.message,
          !status ? ""
          : status == QUARKD_BUSY
              ? "Another process has the card to itself. If that is quarkd, run quarkctl selftest."
              : "Build quarkd with a CUDA that knows this card, and that is no later than the driver.");
}

static void probe_mpi(FILE *out, bool required)
{
    char version[256];
    if (network_version(version, sizeof version))
        print(out, "ok", "mpi", version, "");
    else
        print(out, required ? "failed" : "warning", "mpi", "this quarkd was built without MPI, and serves one GPU",
              "For several, install an MPI and build again, with MPICC set if need be.");
}

static void probe_cache(FILE *out, const char *directory)
{
    static const char cure[] =
        "Set QUDA_RESOURCE_PATH to a folder of your own with room, or every start compiles and tunes anew.";
    char finding[PATH_MAX + 128];
    struct statvfs disk;
    if (!directory[0]) {
        print(out, "warning", "cache", "there is no HOME to keep it in", cure);
    } else if (!make_directories(directory, 0755) || access(directory, W_OK | X_OK) != 0 ||
               statvfs(directory, &disk) != 0) {
        snprintf(finding, sizeof finding, "cannot write in %s: %m", directory);
        print(out, "failed", "cache", finding, cure);
    } else {
        const double room = (double)disk.f_bavail * (double)disk.f_frsize / 0x1p20;
        snprintf(finding, sizeof finding, "%s, with %.0f MiB free", directory, room);
        print(out, room < 256 ? "warning" : "ok", "cache", finding, room < 256 ? cure : "");
    }
}

void probe_print(const settings *s, FILE *out)
{
    const engine_settings *e = &s->server.engine;
    probe_cuda(out, e->backend == BACKEND_CUDA, e->device);
    probe_mpi(out, e->common.comms.mpi == MPI_ALWAYS);
    probe_cache(out, s->cache_directory);
}
