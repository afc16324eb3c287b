package why_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/yawl-dev/yawl/internal/why"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// shop is a dump of a Service whose selector misses its pod. Its format takes the pod's label.
const shop = `apiVersion: v1
kind: Service
metadata: {name: shop, uid: a}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Pod
metadata: {name: web, uid: b, labels: {app: %q}}
spec: {containers: [{name: app, image: web}]}
`

func diagnose(r io.Reader) (*why.Report, error) {
	s := snapshot.New(time.Now())
	if err := s.Read(r, "input", "default"); err != nil {
		return nil, err
	}
	return why.Diagnose(s, why.Question{Kubectl: []string{"printf", `%s\n`}})
}

// checkReport holds a report to what is promised whatever the input.
func checkReport(t *testing.T, report *why.Report) {
	t.Helper()
	if text := report.Text(false); strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("the text can steer a terminal: %q", text)
	}
	for _, cause := range report.Causes {
		if text, _ := json.Marshal(cause); len(text) >= 2000 || cause.Summary == "" || cause.Fix == "" {
			t.Errorf("a cause is too long or incomplete: %s", text)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := fmt.Sprintf(shop, "webb")
	wide, _ := textunicode.UTF16(textunicode.LittleEndian, textunicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": wide,
		"empty documents": "---\n# nothing\n---\n" + clean + "---\n",
	} {
		report, err := diagnose(strings.NewReader(text))
		if err != nil || len(report.Causes) != 1 || report.Causes[0].Rule != "service-selector" {
			t.Errorf("%s: got %+v, %v", name, report, err)
		}
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestInputPastALimitIsRefused(t *testing.T) {
	for want, input := range map[string]io.Reader{
		"limit of 32 MiB":  endless('a'),
		"depth":            strings.NewReader(`{"a":` + strings.Repeat("[", 1<<21)),
		"nested more than": strings.NewReader(strings.Repeat(`{"apiVersion":"v1","kind":"List","items":[`, 9) + strings.Repeat("]}", 9)),
	} {
		if _, err := diagnose(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want an error with %q", err, want)
		}
	}
}

func TestAFixKeepsTextAsText(t *testing.T) {
	const label = "web-'$(echo ran)`echo ran`;echo ran #"
	report, err := diagnose(strings.NewReader(fmt.Sprintf(shop, label)))
	if err != nil || len(report.Causes) != 1 {
		t.Fatalf("got %+v, %v", report, err)
	}
	out, err := exec.Command("sh", "-c", report.Causes[0].Fix).CombinedOutput()
	if want := "-n\ndefault\npatch\nservice/shop\n-p\n" + `{"spec":{"selector":{"app":"` + label + "\"}}}\n"; err != nil || string(out) != want {
		t.Errorf("the shell made %q of %s: %v", out, report.Causes[0].Fix, err)
	}
}

func FuzzFiles(f *testing.F) {
	f.Add(fmt.Appendf(nil, shop, "web\x1b[2J"))
	f.Add([]byte(`{"kind":"PodList","apiVersion":"v1","items":[{"metadata":{"name":"a"},"status":{"phase":"Pending"}},null]}`))
	f.Add([]byte(`{"apiVersion":"example.com/v1","kind":"A","metadata":{"uid":"a"},"status":{"phase":"Failed"}}`))
	f.Add([]byte("a: &a [*a]"))
	f.Fuzz(func(t *testing.T, input []byte) {
		if report, err := diagnose(bytes.NewReader(input)); err == nil {
			checkReport(t, report)
		}
	})
}

// A dump may hold anything. With few words to choose from, random objects name each other, and reach into the rules.
func TestRandomClustersGetAnAnswer(t *testing.T) {
	words := []string{"", "a", "a", "a", "web", "wbe", "True", "False", "Ready", "PodScheduled", "Pending", "Running", "FailedCreate", "Unhealthy", "cpu", "In", "\x1b\n'"}
	found := map[string]bool{}
	for seed := range int64(300) {
		filler := randfill.NewWithSeed(seed).NilChance(0.45).NumElements(1, 2).MaxDepth(11).Funcs(
			func(s *string, c randfill.Continue) { *s = words[c.Intn(len(words))] },
			func(n *int32, c randfill.Continue) { *n = c.Int31n(5) - 1 },
			func(v *intstr.IntOrString, c randfill.Continue) {
				*v = intstr.Parse([]string{"0", "2", "a", "50%"}[c.Intn(4)])
			},
			func(q *resource.Quantity, c randfill.Continue) { q.SetMilli(c.Int63n(3000) - 500) },
			func(p *corev1.PodPhase, c randfill.Continue) {
				*p = []corev1.PodPhase{"", "Pending", "Running", "Failed"}[c.Intn(4)]
			},
			func(*runtime.RawExtension, randfill.Continue) {},
			func(m *metav1.ObjectMeta, c randfill.Continue) {
				c.FillNoCustom(m)
				m.Namespace, m.ManagedFields = "", nil
				if c.Intn(8) > 0 {
					m.DeletionTimestamp = nil
				}
				if c.Intn(4) == 0 {
					m.UID, m.CreationTimestamp = "", metav1.Time{}
				}
				m.OwnerReferences = []metav1.OwnerReference{{
					APIVersion: "apps/v1", Kind: []string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"}[c.Intn(4)], Name: "a", Controller: new(true),
				}}[:c.Intn(2)]
			},
		)
		s := snapshot.New(time.Now())
		s.Offline = true
		var questions []why.Question
		for _, kind := range snapshot.Kinds() {
			for range 3 {
				obj := kind.New()
				filler.Fill(obj)
				fillWords(reflect.ValueOf(obj), func() (s string) { filler.Fill(&s); return s })
				if obj.SetNamespace(""); kind.Namespaced {
					obj.SetNamespace("a")
				}
				s.Put(obj)
			}
			s.Complete(kind, "")
			questions = append(questions, why.Question{Kind: kind.Resource, Name: "a"})
		}
		for _, q := range append(questions, why.Question{}) {
			if report, err := why.Diagnose(s, q); err == nil {
				checkReport(t, report)
				for _, cause := range report.Causes {
					found[cause.Rule] = true
				}
			}
		}
	}
	if len(found) < 30 {
		t.Errorf("the random objects reach only %d rules", len(found))
	}
}

// fillWords sets the fields of named string types, which a filler's function for string does not reach.
func fillWords(v reflect.Value, word func() string) {
	switch v.Kind() {
	case reflect.Pointer:
		fillWords(v.Elem(), word)
	case reflect.Slice:
		for i := range v.Len() {
			fillWords(v.Index(i), word)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			fillWords(field, word)
		}
	case reflect.String:
		if name := v.Type().Name(); v.CanSet() && name != "string" && name != "PodPhase" && name != "UID" {
			v.SetString(word())
		}
	}
}
