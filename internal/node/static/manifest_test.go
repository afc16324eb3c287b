package static

import (
	"strings"
	"testing"
)

const manifest = `apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - {name: c, image: web}
`

func TestHowAFileIsSavedDoesNotChangeItsPod(t *testing.T) {
	want, err := parse([]byte(manifest), "n")
	if err != nil || want.Name != "web-n" || want.Namespace != "default" || len(want.UID) != 32 || !Is(want) {
		t.Fatalf("got %v and %v", want, err)
	}
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(manifest, "\n", "\r\n"),
		"BOM":             "\ufeff" + manifest,
		"BOM and dashes":  "\ufeff---\n" + manifest,
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(manifest, ""), "\x00") + "\x00",
		"empty documents": "# note\n---\n---\n" + manifest + "---\n",
		"JSON":            `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [{"name": "c", "image": "web"}]}}`,
		"JSON with a BOM": "\ufeff" + `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [{"name": "c", "image": "web"}]}}`,
	} {
		if got, err := parse([]byte(text), "n"); err != nil || got == nil || got.UID != want.UID {
			t.Errorf("%s: got %v and %v", name, got, err)
		}
	}
}

func TestBadManifestsSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		manifest + "---\n" + manifest:                                "more than one pod",
		strings.Replace(manifest, "Pod", "Service", 1):               `kind "Service"`,
		strings.Replace(manifest, "name: web", "", 1):                "no metadata.name",
		strings.Replace(manifest, "name: c", "name: C", 1):           "spec.containers[0].name",
		manifest + "  volumes: [{name: v, secret: {secretName: s}}]": `cannot use the volume "v"`,
	} {
		if _, err := parse([]byte(text), "n"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
