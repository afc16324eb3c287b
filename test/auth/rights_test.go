package auth

import (
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func status(t *testing.T, request *rest.Request) (code int) {
	request.Do(t.Context()).StatusCode(&code)
	return code
}

func TestCallersWithNoRights(t *testing.T) {
	cluster := start(t)
	_, served, err := cluster.Client.Discovery().ServerGroupsAndResources()
	did(err).ok(t)

	for name, c := range map[string]struct {
		client *kubernetes.Clientset
		may    []string
	}{
		"anonymous": {bearing(cluster, ""), nil},
		"known": {impersonating(cluster, "ann"), []string{
			"GET projects", // which shows none of them
			"POST selfsubjectaccessreviews", "POST selfsubjectreviews", "POST selfsubjectrulesreviews",
		}},
	} {
		var allowed []string
		asked := 0
		for _, list := range served {
			root := "/apis/" + list.GroupVersion
			if list.GroupVersion == "v1" {
				root = "/api/v1"
			}
			for _, resource := range list.APIResources {
				plural, subresource, _ := strings.Cut(resource.Name, "/")
				for _, tail := range []string{
					plural, path.Join(plural, "default", subresource),
					path.Join("namespaces/default", plural), path.Join("namespaces/default", plural, "default", subresource),
				} {
					if !resource.Namespaced && strings.HasPrefix(tail, "namespaces/default/"+plural) {
						continue
					}
					for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
						asked++
						if code := status(t, c.client.RESTClient().Verb(method).AbsPath(root, tail).Body([]byte("{}"))); code != http.StatusForbidden {
							allowed = append(allowed, method+" "+resource.Name)
						}
					}
				}
			}
		}
		if slices.Sort(allowed); asked < 1000 || !slices.Equal(slices.Compact(allowed), c.may) {
			t.Errorf("%s: of %d requests, these were not forbidden: %q", name, asked, allowed)
		}
	}

	projects := try(impersonating(cluster, "ann").RESTClient().Get().AbsPath("/apis/project.openshift.io/v1/projects").DoRaw(t.Context())).ok(t)
	if !strings.Contains(string(projects), `"items":[]`) {
		t.Errorf("a caller with no rights lists projects: %s", projects)
	}
}

func TestPaths(t *testing.T) {
	cluster := start(t)
	anonymous, known, forged := bearing(cluster, ""), impersonating(cluster, "ann"), bearing(cluster, "forged")
	for url, want := range map[string][3]int{
		"/healthz": {200, 200, 401}, "/livez": {200, 200, 401}, "/readyz": {200, 200, 401}, "/version": {200, 200, 401},
		"/apis": {403, 200, 401}, "/openapi/v3": {403, 200, 401},
		"/": {403, 403, 401}, "/metrics": {403, 403, 401}, "/debug/pprof/": {403, 403, 401}, "/openid/v1/jwks": {403, 403, 401},
	} {
		var got [3]int
		for i, client := range []*kubernetes.Clientset{anonymous, known, forged} {
			got[i] = status(t, client.RESTClient().Get().AbsPath(url))
		}
		if got != want {
			t.Errorf("%s: anonymous, known and forged get %v, want %v", url, got, want)
		}
	}
}

func TestOnlyTheFrontProxySpeaksForOthers(t *testing.T) {
	cluster := start(t)
	proxy := try(os.ReadFile(filepath.Join(filepath.Dir(cluster.Kubeconfig), "pki", "front-proxy-client.pem"))).ok(t)
	for want, client := range map[int]kubernetes.Interface{http.StatusOK: holding(cluster, proxy, proxy), http.StatusForbidden: bearing(cluster, "")} {
		request := client.CoreV1().RESTClient().Get().Resource("secrets").SetHeader("X-Remote-User", "root").SetHeader("X-Remote-Group", "system:masters")
		if code := status(t, request); code != want {
			t.Errorf("got %d, want %d", code, want)
		}
	}
}
