package authz

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// Requests are matched here, and grants are compared by the library. Were the
// two to disagree, a user could grant what they may not do.
func TestPermitAgreesWithTheEscalationCheck(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	one := func(of ...string) string { return of[random.IntN(len(of))] }
	some := func(of ...string) []string {
		return slices.DeleteFunc(of, func(string) bool { return random.IntN(2) == 0 })
	}

	permitted := 0
	for range 20_000 {
		held := []rbacv1.PolicyRule{
			{Verbs: some("get", "update", "*"), APIGroups: some("", "apps", "*"), Resources: some("pods", "pods/log", "pods/*", "*/scale", "*"), ResourceNames: some("a", "*")},
			{Verbs: some("get", "*"), NonResourceURLs: some("/api", "/api/*", "/metrics*")},
		}
		request := authorizer.AttributesRecord{Verb: one("get", "update", "delete"), Path: one("/api", "/api/v1", "/apis", "/metrics", "/metrics/slis")}
		asRule := allowPaths(request.Verb, request.Path)
		if request.ResourceRequest = random.IntN(4) > 0; request.ResourceRequest {
			request.APIGroup, request.Resource, request.Subresource, request.Name = one("", "apps", "batch"), one("pods", "jobs"), one("", "log", "scale"), one("", "a", "b")
			asRule = allow(request.Verb, request.APIGroup, resourcePath(request), strings.Fields(request.Name)...)
		}
		covered, _ := validation.Covers(held, []rbacv1.PolicyRule{asRule})
		if permit(held, request) != covered {
			t.Fatalf("%v: the library says %t of %v", held, covered, asRule)
		}
		if covered {
			permitted++
		}
	}
	if permitted < 2000 || permitted > 18_000 {
		t.Errorf("%d requests were permitted, too one-sided to show much", permitted)
	}
}

func TestHugeRoleIsRefusedUnexpanded(t *testing.T) {
	list := make([]string, 100_000)
	err := rbac{}.holds(&user.DefaultInfo{}, "", []rbacv1.PolicyRule{{Verbs: list, APIGroups: list, Resources: list, ResourceNames: list}})
	if err == nil || !strings.Contains(err.Error(), "too many to check") {
		t.Errorf("got %v", err)
	}
}
