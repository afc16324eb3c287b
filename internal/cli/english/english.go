// Package english keeps kubectl from unpacking its translations, which takes
// it a third of the start-up time of every yawl command. yawl speaks only English.
//
// kubectl does that while its packages are initialized, so this has to come
// first. It does, as Go initializes packages in the order of their import paths
// once their own imports are done, and this one imports nothing else.
package english

import "k8s.io/kubectl/pkg/util/i18n"

var _ = i18n.SetLoadTranslationsFunc(func() error { return nil })
