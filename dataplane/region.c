#include "dataplane/region.h"

#include <sys/mman.h>

void *region_map(size_t bytes, size_t sparse_bytes)
{
	char *mapped;
	char *region;

	bytes = align_up(bytes, REGION_ALIGN_BYTES);
	mapped = mmap(NULL, bytes + REGION_ALIGN_BYTES, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (mapped == MAP_FAILED)
		return NULL;
	region = mapped + (align_up((uintptr_t)mapped, REGION_ALIGN_BYTES) - (uintptr_t)mapped);
	if (region > mapped)
		munmap(mapped, region - mapped);
	munmap(region + bytes, mapped + REGION_ALIGN_BYTES - region);
	if (bytes > sparse_bytes)
		madvise(region + sparse_bytes, bytes - sparse_bytes, MADV_HUGEPAGE);
	return region;
}

void region_unmap(void *region, size_t bytes)
{
	if (region)
		munmap(region, align_up(bytes, REGION_ALIGN_BYTES));
}
