package main

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
)

const version = "notes.example.com/v1"

var resource = schema.GroupResource{Group: "notes.example.com", Resource: "notes"}

// A note has nothing but metadata.
type note = metav1.PartialObjectMetadata

type event struct {
	Type   watch.EventType `json:"type"`
	Object note            `json:"object"`
}

type notes struct {
	mu      sync.Mutex
	byName  map[types.NamespacedName]note
	history []event // an event's resource version is its position, counted from 1
	changed chan struct{}
}

func newNotes() http.Handler {
	n := &notes{byName: map[types.NamespacedName]note{}, changed: make(chan struct{})}
	mux := http.NewServeMux()
	const root, collection = "/apis/" + version, "/apis/" + version + "/namespaces/{namespace}/notes"
	mux.HandleFunc("GET "+root, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: version,
			APIResources: []metav1.APIResource{{Name: "notes", Kind: "Note", Namespaced: true, Verbs: []string{"create", "get", "list", "watch", "delete"}}},
		})
	})
	mux.HandleFunc("GET "+root+"/notes", n.list)
	mux.HandleFunc("GET "+collection, n.list)
	mux.HandleFunc("POST "+collection, n.create)
	mux.HandleFunc(collection+"/{name}", n.getOrDelete)
	return mux
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	reply(w, status)
}

// shown gives a client that asks for metadata alone the type that it expects.
func shown(r *http.Request, obj note) note {
	if strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata") {
		obj.TypeMeta = metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}
	}
	return obj
}

func (n *notes) record(kind watch.EventType, obj note) note {
	obj.ResourceVersion = strconv.Itoa(len(n.history) + 1)
	n.history = append(n.history, event{kind, obj})
	close(n.changed)
	n.changed = make(chan struct{})
	return obj
}

func (n *notes) create(w http.ResponseWriter, r *http.Request) {
	var obj note
	if err := json.NewDecoder(r.Body).Decode(&obj); err != nil {
		refuse(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	author, _ := request.UserFrom(r.Context())
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, "author", author.GetName())
	obj.Namespace, obj.UID, obj.CreationTimestamp = r.PathValue("namespace"), uuid.NewUUID(), metav1.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	obj = n.record(watch.Added, obj)
	n.byName[types.NamespacedName{Namespace: obj.Namespace, Name: obj.Name}] = obj
	reply(w, obj)
}

func (n *notes) getOrDelete(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name := types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	obj, ok := n.byName[name]
	if !ok {
		refuse(w, apierrors.NewNotFound(resource, name.Name))
		return
	}
	if r.Method == http.MethodDelete {
		delete(n.byName, name)
		obj = n.record(watch.Deleted, obj)
	}
	reply(w, shown(r, obj))
}

func (n *notes) list(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("watch") == "true" {
		n.watch(w, r)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	list := metav1.PartialObjectMetadataList{
		TypeMeta: shown(r, note{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "Note"}}).TypeMeta,
		ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(n.history))},
	}
	list.Kind += "List"
	for _, obj := range n.byName {
		if obj.Namespace == cmp.Or(r.PathValue("namespace"), obj.Namespace) {
			list.Items = append(list.Items, shown(r, obj))
		}
	}
	reply(w, list)
}

func (n *notes) watch(w http.ResponseWriter, r *http.Request) {
	seen, err := strconv.Atoi(r.FormValue("resourceVersion"))
	if err != nil || r.FormValue("sendInitialEvents") != "" {
		refuse(w, apierrors.NewBadRequest("list first, and watch from the list's resourceVersion"))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	for {
		n.mu.Lock()
		fresh, changed := n.history[min(seen, len(n.history)):], n.changed
		n.mu.Unlock()
		for _, e := range fresh {
			if e.Object.Namespace == cmp.Or(r.PathValue("namespace"), e.Object.Namespace) {
				reply(w, event{e.Type, shown(r, e.Object)})
			}
		}
		seen += len(fresh)
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}
