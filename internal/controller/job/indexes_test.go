package job

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	wt "github.com/yawl-dev/yawl/internal/controller/workload/workloadtest"
)

func TestIndexesActLikeASet(t *testing.T) {
	const limit = 12
	wt.Check(t, func(t *rapid.T) {
		members := rapid.SliceOf(rapid.IntRange(0, 15)).Draw(t, "members")
		set := parseIndexes(indexes{}.with(members...).String(), limit)
		missing := slices.Collect(set.missing(limit))
		for i := range limit {
			if want := slices.Contains(members, i); set.has(i) != want || slices.Contains(missing, i) == want {
				t.Fatalf("%s is wrong about %d", set, i)
			}
		}
		if set.count()+len(missing) != limit {
			t.Fatalf("%s counts %d and misses %v", set, set.count(), missing)
		}
	})
}

func TestOnlyThreeInARowMakeARange(t *testing.T) {
	if got := (indexes{}).with(8, 1, 3, 4, 5, 7).String(); got != "1,3-5,7,8" {
		t.Errorf("got %s", got)
	}
}
