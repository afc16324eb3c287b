//go:build linux

package volume_test

import (
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/yawl-dev/yawl/internal/node/volume"
	"github.com/yawl-dev/yawl/test/sandbox"
)

// These tests need no API. ConfigMaps, Secrets, tokens and claims are tested on a cluster.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func podOf(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	pod := new(corev1.Pod)
	pod.Name, pod.UID = "app", "uid"
	check(t, yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
	return pod
}

func newManager(t *testing.T, config volume.Config) *volume.Manager {
	config.Objects, config.Log = volume.NewObjects(nil), slog.New(slog.DiscardHandler)
	m := volume.NewManager(config)
	t.Cleanup(m.Close)
	return m
}

// sources sets the pod up, and maps the mount paths of its first container to the host's.
func sources(t *testing.T, m *volume.Manager, pod *corev1.Pod) map[string]string {
	t.Helper()
	check(t, m.Setup(t.Context(), pod))
	mounts, err := m.Mounts(pod, &pod.Spec.Containers[0], nil)
	check(t, err)
	paths := map[string]string{}
	for _, mount := range mounts {
		paths[mount.Destination] = mount.Source
	}
	return paths
}

func wantFile(t *testing.T, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(name); string(got) != want || err != nil {
		t.Errorf("%s has %q (%v), want %q", name, got, err, want)
	}
}

func wantMode(t *testing.T, name, want string) {
	t.Helper()
	var stat syscall.Stat_t
	check(t, syscall.Stat(name, &stat))
	if got := fmt.Sprintf("%o %d:%d", stat.Mode&0o7777, stat.Uid, stat.Gid); got != want {
		t.Errorf("%s is %s, want %s", name, got, want)
	}
}

func TestVolumesSurviveARestartAndGoWithTheirPod(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	defer syscall.Umask(syscall.Umask(0o077))
	dir := t.TempDir()
	pod := podOf(t, `
securityContext: {fsGroup: 2000}
containers:
- volumeMounts: [{name: disk, mountPath: /disk}, {name: memory, mountPath: /info/cache}, {name: info, mountPath: /info}]
volumes:
- {name: disk, emptyDir: {}}
- {name: memory, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
- {name: info, downwardAPI: {items: [{path: pod/name, mode: 0400, fieldRef: {fieldPath: metadata.name}}]}}
- {name: unused, hostPath: {path: /missing, type: Directory}}`)
	paths := sources(t, newManager(t, volume.Config{Dir: dir}), pod)
	wantMode(t, paths["/disk"], "2777 0:2000")
	wantMode(t, paths["/info/cache"], "3777 0:2000")
	wantMode(t, paths["/info"]+"/pod", "2755 0:2000")
	wantMode(t, paths["/info"]+"/pod/name", "440 0:2000")
	_, err := os.Stat(paths["/info"] + "/cache")
	check(t, err)
	if os.WriteFile(paths["/info/cache"]+"/big", make([]byte, 2<<20), 0o600) == nil {
		t.Error("2 MiB fit in a volume of one")
	}
	check(t, os.WriteFile(paths["/info/cache"]+"/big", []byte("kept"), 0o600))
	generation, err := os.Readlink(paths["/info"] + "/..data")
	check(t, err)

	restarted := newManager(t, volume.Config{Dir: dir})
	if pods := restarted.Pods(); !slices.Equal(pods, []types.UID{pod.UID}) {
		t.Errorf("pods: %v", pods)
	}
	paths = sources(t, restarted, pod)
	wantFile(t, paths["/info/cache"]+"/big", "kept")
	wantFile(t, filepath.Join(paths["/info"], generation, "pod/name"), "app")

	check(t, restarted.Remove(pod.UID))
	if pods := restarted.Pods(); len(pods) > 0 {
		t.Errorf("pods: %v", pods)
	}
	check(t, volume.Unmount(dir))
	if mounts, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(dir)); len(mounts) > 0 {
		t.Errorf("%s is still mounted", mounts[0].Mountpoint)
	}
}

func TestAReaderNeverSeesHalfAnUpdate(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	m := newManager(t, volume.Config{Dir: mountedTempDir(t)})
	pod := podOf(t, `
containers: [{volumeMounts: [{name: info, mountPath: /info}]}]
volumes:
- name: info
  downwardAPI:
    items:
    - {path: a, fieldRef: {fieldPath: "metadata.labels['round']"}}
    - {path: b, fieldRef: {fieldPath: "metadata.labels['round']"}}`)
	pod.Labels = map[string]string{"round": "start"}
	dir := sources(t, m, pod)["/info"]
	done := make(chan struct{})
	go func() {
		defer close(done)
		for round := range 200 {
			next := pod.DeepCopy()
			next.Labels["round"] = fmt.Sprint(round)
			if err := m.Setup(t.Context(), next); err != nil {
				t.Error(err)
			}
		}
	}()
	for last := ""; last != "199" && !t.Failed(); {
		generation, err := os.Readlink(dir + "/..data")
		check(t, err)
		a, errA := os.ReadFile(dir + "/a")
		b, errB := os.ReadFile(dir + "/b")
		if after, _ := os.Readlink(dir + "/..data"); after == generation && (errA != nil || errB != nil || len(a) == 0 || string(a) != string(b)) {
			t.Errorf("one generation has %q (%v) and %q (%v)", a, errA, b, errB)
		}
		last = string(a)
	}
	<-done
	if entries, _ := os.ReadDir(dir); len(entries) != 4 {
		t.Errorf("old generations remain: %v", entries)
	}
}

// mountedTempDir may have mounts left in it.
func mountedTempDir(t *testing.T) string {
	dir := t.TempDir()
	t.Cleanup(func() { check(t, volume.Unmount(dir)) })
	return dir
}

func TestSubPathStaysInItsVolume(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	m, outside := newManager(t, volume.Config{Dir: mountedTempDir(t)}), t.TempDir()
	pod := podOf(t, `
securityContext: {fsGroup: 2000}
containers: [{name: init, volumeMounts: [{name: data, mountPath: /data}]}, {name: app, volumeMounts: [{name: data, mountPath: /part, subPathExpr: $(PART)}]}]
volumes: [{name: data, emptyDir: {}}]`)
	data := sources(t, m, pod)["/data"]
	check(t, os.WriteFile(data+"/file", []byte("inside"), 0o600))
	check(t, os.Symlink("file", data+"/near"))
	check(t, os.Symlink(outside, data+"/absolute"))
	check(t, os.Symlink("../../../../../../../../.."+outside, data+"/relative"))
	mount := func(part string) (string, error) {
		mounts, err := m.Mounts(pod, &pod.Spec.Containers[1], map[string]string{"PART": part})
		if err != nil {
			return "", err
		}
		return mounts[0].Source, nil
	}
	for part, want := range map[string]string{
		"absolute": "leads out of the volume", "relative": "leads out of the volume", "absolute/new": "leads out of the volume",
		"../x": "must not contain '..'", "/etc": "must be relative", "": "missing value for PART",
	} {
		if _, err := mount(part); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("subPath %q: %v, want %q", part, err, want)
		}
	}
	if entries, _ := os.ReadDir(outside); len(entries) > 0 {
		t.Errorf("made outside the volume: %v", entries)
	}

	source, err := mount("new/dir")
	check(t, err)
	wantMode(t, source, "2777 0:2000")

	source, err = mount("near")
	check(t, err)
	check(t, os.Rename(data+"/absolute", data+"/file")) // too late
	wantFile(t, source, "inside")
}

func TestRemovalNeverEntersAMount(t *testing.T) {
	for name, remove := range map[string]func(string) error{"RemoveAll": volume.RemoveAll, "Unmount": volume.Unmount} {
		t.Run(name, func(t *testing.T) {
			if !sandbox.Enter(t) {
				return
			}
			host, dir := mountedTempDir(t), t.TempDir()
			check(t, unix.Mount(host, host, "", unix.MS_BIND, ""))
			defer func() { check(t, unix.Unmount(host, unix.MNT_DETACH)) }()
			check(t, unix.Mount("", host, "", unix.MS_SHARED, ""))
			check(t, os.Mkdir(host+"/disk", 0o700))
			check(t, unix.Mount("tmpfs", host+"/disk", "tmpfs", 0, ""))
			check(t, os.WriteFile(host+"/file", []byte("precious"), 0o600))
			check(t, os.WriteFile(host+"/disk/file", []byte("precious"), 0o600))

			check(t, os.MkdirAll(dir+"/a b/tree", 0o700))
			check(t, os.WriteFile(dir+"/file", nil, 0o600))
			check(t, os.Symlink(host, dir+"/link"))
			check(t, unix.Mount("tmpfs", dir+"/a b/tree", "tmpfs", 0, ""))
			check(t, unix.Mount(host, dir+"/a b/tree", "", unix.MS_BIND|unix.MS_REC, ""))
			check(t, unix.Mount(host+"/file", dir+"/file", "", unix.MS_BIND, ""))

			check(t, remove(dir))
			wantFile(t, host+"/file", "precious")
			wantFile(t, host+"/disk/file", "precious")
			if mounts, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(dir)); len(mounts) > 0 {
				t.Errorf("%s is still mounted", mounts[0].Mountpoint)
			}
			if _, err := os.Stat(dir); os.IsNotExist(err) != (name == "RemoveAll") {
				t.Errorf("the directory afterwards: %v", err)
			}
		})
	}
}

func TestHostPathTypes(t *testing.T) {
	host := t.TempDir()
	for _, test := range []struct {
		path, pathType, wantError string
		made                      fs.FileMode
	}{
		{path: host + "/a/b", pathType: "DirectoryOrCreate", made: fs.ModeDir},
		{path: host + "/c", pathType: "", made: fs.ModeDir},
		{path: host + "/file", pathType: "FileOrCreate"},
		{path: "/dev/null", pathType: "CharDevice", made: fs.ModeDevice | fs.ModeCharDevice},
		{path: host + "/file", pathType: "DirectoryOrCreate", wantError: `MountVolume.SetUp failed for volume "host" : hostPath type check failed: ` + host + "/file is not a directory"},
		{path: host + "/none", pathType: "Socket", wantError: "is not a socket file"},
		{path: host + "/none/file", pathType: "FileOrCreate", wantError: "no such file or directory"},
	} {
		err := newManager(t, volume.Config{Dir: t.TempDir()}).Setup(t.Context(), podOf(t, fmt.Sprintf(
			`{containers: [{volumeMounts: [{name: host}]}], volumes: [{name: host, hostPath: {path: %q, type: %q}}]}`, test.path, test.pathType)))
		if test.wantError != "" {
			if err == nil || !strings.Contains(err.Error(), test.wantError) {
				t.Errorf("%+v: %v", test, err)
			}
		} else if info, statErr := os.Stat(test.path); err != nil || statErr != nil || info.Mode().Type() != test.made {
			t.Errorf("%+v: %v, %v", test, err, statErr)
		}
	}
}

func TestDownwardValues(t *testing.T) {
	pod := podOf(t, `containers: [{name: app, resources: {requests: {cpu: 250m}, limits: {memory: 100M}}}]`)
	pod.Labels = map[string]string{"b": "two\nlines", "a": `"quoted"`}
	if got, _ := volume.FieldValue(pod, "metadata.labels"); got != `a="\"quoted\""`+"\n"+`b="two\nlines"` {
		t.Errorf("labels: %s", got)
	}
	for _, test := range []struct{ resource, divisor, want string }{
		{"requests.cpu", "0", "1"},
		{"requests.cpu", "1m", "250"},
		{"requests.memory", "1", "0"},
		{"limits.memory", "1Mi", "96"},
		{"limits.cpu", "1", "8"},
	} {
		selector := &corev1.ResourceFieldSelector{Resource: test.resource, Divisor: resource.MustParse(test.divisor)}
		if got, err := volume.ResourceValue(pod, "app", selector, corev1.ResourceList{"cpu": resource.MustParse("8")}); got != test.want {
			t.Errorf("%+v: got %s, %v", test, got, err)
		}
	}
}
