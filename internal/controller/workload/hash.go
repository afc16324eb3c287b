package workload

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// Hash is a short tag for a template, fit for names and labels. An owner that
// finds the tag taken counts a collision, which yields another. JSON leaves out
// unset fields, so a tag survives additions to the API.
func Hash(template *corev1.PodTemplateSpec, collisions *int32) string {
	h := fnv.New32a()
	_ = json.NewEncoder(h).Encode(template) // neither a template nor a hash can make it fail
	_, _ = fmt.Fprint(h, ptr.Deref(collisions, 0))
	return rand.SafeEncodeString(strconv.FormatUint(uint64(h.Sum32()), 10))
}

// HashedName joins an owner's name and a hash, shortening the former if it must.
func HashedName(owner, hash string) string {
	room := validation.DNS1123SubdomainMaxLength - len(hash) - 1
	return strings.TrimSuffix(owner[:min(len(owner), room)], ".") + "-" + hash
}
