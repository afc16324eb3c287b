package api

import (
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
)

// secure sets who may do what, and what is admitted.
func (c *chain) secure() error {
	verify := x509.DefaultVerifyOptions()
	verify.Roots = c.Keys.CA.Pool()
	c.generic.Authentication.Authenticator = group.NewAuthenticatedGroupAdder(x509.New(verify, x509.CommonNameUserConversion))
	c.generic.Authorization.Authorizer = authorizerfactory.NewPrivilegedGroups(user.SystemPrivilegedGroup)
	return nil
}
