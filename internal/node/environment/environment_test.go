package environment

import (
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestExpand(t *testing.T) {
	vars := Variables{"A": "1", "B": "$(A)"}
	for text, want := range map[string]string{
		"$(A)$(A)": "11", "$(B)": "$(A)", "$(C)": "$(C)", "$$(A)": "$(A)", "$$$(A)": "$1", "$A $": "$A $",
		"$(A": "$(A", "$($$": "$($", "$()": "$()", "$(A$(A))": "$(A$(A))", "$$": "$",
	} {
		if got := vars.Expand(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestOf(t *testing.T) {
	from := Sources{
		ConfigMap: func(name string) (*corev1.ConfigMap, error) {
			if name != "c" {
				return nil, apierrors.NewNotFound(corev1.Resource("configmap"), name)
			}
			return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns"}, Data: map[string]string{"K": "v"}}, nil
		},
		Secret: func(name string) (*corev1.Secret, error) {
			if name == "latin1" {
				return &corev1.Secret{Data: map[string][]byte{"KEY": []byte("caf\xe9")}}, nil
			}
			return &corev1.Secret{Data: map[string][]byte{"KEY": []byte("hunter2\x00")}}, nil
		},
	}
	for container, want := range map[string]string{
		`{envFrom: [{prefix: P_, configMapRef: {name: c}}], env: [{name: A, value: $(P_K)$(B)}, {name: B, value: b}]}`: "A=v$(B) B=b P_K=v",
		`{envFrom: [{configMapRef: {name: c}}], env: [{name: K, value: own}]}`:                                         "K=own",
		`{envFrom: [{configMapRef: {name: x, optional: true}}]}`:                                                       "",
		`{envFrom: [{configMapRef: {name: x}}]}`:                                                                       `configmap "x" not found`,
		`{env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: x, optional: true}}}]}`:                          "",
		`{env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: x}}}]}`:                                          "couldn't find key x in ConfigMap ns/c",
		`{envFrom: [{secretRef: {name: latin1}}]}`:                                                                     "the value of environment variable KEY is not UTF-8: mount it as a file instead",
		`{envFrom: [{secretRef: {name: s}}]}`:                                                                          "the value of environment variable KEY has a NUL byte, which no process can be given: mount it as a file instead",
	} {
		var c corev1.Container
		if err := yaml.UnmarshalStrict([]byte(container), &c); err != nil {
			t.Fatal(err)
		}
		vars, err := Of(&c, from)
		got := strings.Join(vars.List(), " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", container, got, want)
		}
	}
}

func TestParseFile(t *testing.T) {
	got, err := parseFile("\ufeff# note\r\nA=plain\r\n\r\nB='two\n$lines' # note\r\nA=again\nC=")
	if want := map[string]string{"A": "plain", "B": "two\n$lines", "C": ""}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	for text, want := range map[string]string{
		"A='\n'\nhunter2": "line 3 is not NAME='value'",
		"A='hunter2":      "the quote on line 1 is never closed",
		"A='a'hunter2":    "line 1 goes on after the closing quote",
	} {
		if _, err := parseFile(text); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestLongNameIsCutToAHostname(t *testing.T) {
	label := strings.Repeat("a", 62)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: label + "-more", Namespace: "ns"}}
	if got, err := Hostname(pod); got != label || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
	pod.Spec.Subdomain, pod.Spec.SetHostnameAsFQDN = "sub", new(true)
	if _, err := Hostname(pod); err == nil {
		t.Error("a full name that the kernel cannot hold was accepted")
	}
}
