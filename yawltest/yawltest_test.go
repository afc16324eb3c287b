package yawltest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/yawl-dev/yawl/yawltest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func deployment() *appsv1.Deployment {
	labels := map[string]string{"app": "web"}
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
		},
	}}
}

func TestClustersAreWholeAndPrivate(t *testing.T) {
	for i := range 3 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			c, _ := yawltest.Start(t)
			deployments := c.Client.AppsV1().Deployments("default")
			_, err := deployments.Create(t.Context(), deployment(), metav1.CreateOptions{})
			check(t, err)
			check(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
				d, err := deployments.Get(ctx, "web", metav1.GetOptions{})
				return d.Status.ReadyReplicas == 1, err
			}))
			check(t, deployments.Delete(t.Context(), "web", metav1.DeleteOptions{}))
			check(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
				pods, err := c.Client.CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
				return len(pods.Items) == 0, err
			}))
		})
	}
}

const manifests = `# As an editor on Windows saves it.
---
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: brokers.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: brokers, kind: Broker}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: brokers}
webhooks:
- name: brokers.example.com
  sideEffects: None
  admissionReviewVersions: [v1]
  clientConfig: {service: {namespace: system, name: webhook-service, path: /validate}}
  rules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [brokers]}]
`

func TestWebhooksReachTheTest(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "all.yaml"), []byte("\ufeff"+strings.ReplaceAll(manifests, "\n", "\r\n")), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("resources: [all.yaml]\n"), 0o600))
	c, config := yawltest.Start(t, yawltest.WithCRDs(dir), yawltest.WithWebhooks(dir), yawltest.WithNodes(0), yawltest.WithoutControllers("garbage"))

	at := c.WebhookServer
	listener, err := net.Listen("tcp", net.JoinHostPort(at.Host, strconv.Itoa(at.Port)))
	check(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: review.Request.Name == "good", Result: &metav1.Status{Message: fmt.Sprint("refused at ", r.URL.Path)},
		}
		_ = json.NewEncoder(w).Encode(review)
	})}
	defer server.Close()
	go func() {
		_ = server.ServeTLS(listener, filepath.Join(at.CertDir, "tls.crt"), filepath.Join(at.CertDir, "tls.key"))
	}()

	create := func(name string) error {
		broker := &unstructured.Unstructured{}
		broker.SetGroupVersionKind(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Broker"})
		broker.SetName(name)
		brokers := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "brokers"}
		_, err := dynamic.NewForConfigOrDie(config).Resource(brokers).Create(t.Context(), broker, metav1.CreateOptions{})
		return err
	}
	if err := create("bad"); err == nil || !strings.Contains(err.Error(), "refused at /validate") {
		t.Errorf("got %v, want the webhook's refusal", err)
	}
	check(t, create("good"))
}
