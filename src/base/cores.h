/* How many cores this process may use. */
#ifndef TENON_BASE_CORES_H
#define TENON_BASE_CORES_H

/* The cores in the affinity mask, or fewer if a cgroup quota allows fewer. At least 1. */
int usable_cores(void);

/* The tightest CPU quota, in cores rounded up, of the groups that the file `membership` lists and of their ancestors
 * under the folder `root`. 0 if there is none. */
int cgroup_cores(const char *membership, const char *root);

#endif
