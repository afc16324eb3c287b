//go:build linux

package image_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/yawl-dev/yawl/internal/node/image"
)

func TestLayersLiveAsLongAsAnImageOrAContainerNeedsThem(t *testing.T) {
	store, dir := newStore(t)
	base := tarOf("base=1")
	old := load(t, store, dockerSave("app", imageOf(base, tarOf("version=1"))))
	must(store.Hold("pod/container", old))

	load(t, store, dockerSave("app", imageOf(base, tarOf("version=2"))))
	if images := must(store.List()); len(images) != 1 || images[0].ID == old.ID {
		t.Fatalf("the name did not move to the new image: %v", images)
	}
	wantStored(t, dir, 3)

	restarted := must(image.Open(dir))
	if holders := must(restarted.Holders()); !slices.Equal(holders, []string{"pod/container"}) {
		t.Fatalf("holders: %q", holders)
	}
	check(t, restarted.Release("pod/container"))
	wantStored(t, dir, 2)
	if _, err := store.Hold("late", old); !errors.Is(err, image.ErrNotFound) {
		t.Errorf("holding a collected image: %v", err)
	}

	check(t, os.MkdirAll(filepath.Join(dir, "tmp/ingest-that-crashed/half"), 0o700))
	must(store.Remove("app"))
	wantStored(t, dir, 0)
}

func TestRemove(t *testing.T) {
	store, _ := newStore(t)
	app := imageOf(tarOf("file=1"))
	for _, tag := range []string{"app:1", "app:2", "app:3"} {
		load(t, store, dockerSave(tag, app))
	}
	if removed := must(store.Remove("app:2")); !slices.Equal(removed, []string{"docker.io/library/app:2"}) {
		t.Errorf("removing a name took %q", removed)
	}
	if removed := must(store.Remove(must(app.ConfigName()).Hex[:12])); len(removed) != 2 {
		t.Errorf("removing an ID took %q", removed)
	}
	if _, err := store.Remove("app:1"); !errors.Is(err, image.ErrNotFound) {
		t.Errorf("removing twice: %v", err)
	}
}

// Each writer opens the store for itself, and so shares only what processes share.
func TestWritersLoseNothing(t *testing.T) {
	store, dir := newStore(t)
	const writers = 6
	var group errgroup.Group
	for i := range writers {
		group.Go(func() error {
			own := must(image.Open(dir))
			for _, name := range []string{fmt.Sprint("kept", i), fmt.Sprint("dropped", i)} {
				archive := dockerSave(name, imageOf(tarOf("shared=1"), tarOf("name="+name)))
				if _, err := own.Import(t.Context(), bytes.NewReader(archive), image.ImportOptions{}); err != nil {
					return err
				}
			}
			_, err := own.Remove(fmt.Sprint("dropped", i))
			return err
		})
	}
	check(t, group.Wait())
	for i := range writers {
		_, err := store.Hold("container", must(store.Get(fmt.Sprint("kept", i))))
		check(t, err)
	}
	must(store.Remove("kept0"))
	wantStored(t, dir, writers)
}

func TestWatchSeesAnotherProcessImport(t *testing.T) {
	store, dir := newStore(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	archive := dockerSave("app", imageOf(tarOf("file=1")))
	calls := 0
	check(t, store.Watch(ctx, func() {
		if calls++; calls == 1 {
			load(t, must(image.Open(dir)), archive)
			return
		}
		_, err := store.Get("app")
		check(t, err)
		stop()
	}))
}
