package authn

import (
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	authenticationcel "k8s.io/apiserver/pkg/authentication/cel"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/plugin/pkg/authenticator/token/oidc"

	"github.com/yawl-dev/yawl/internal/model/yamlfile"
)

// configure follows an AuthenticationConfiguration. Each issuer is looked for until it answers or life ends.
func (a *Authenticator) configure(life context.Context, file string) error {
	config, err := readConfiguration(file)
	if err != nil {
		return err
	}
	compiler := authenticationcel.NewDefaultCompiler()
	if errs := validation.ValidateAuthenticationConfiguration(compiler, config, a.signer.Issuers); len(errs) > 0 {
		return errs.ToAggregate()
	}
	if config.Anonymous != nil {
		a.anonymous = *config.Anonymous
	}
	for _, jwt := range config.JWT {
		options := oidc.Options{JWTAuthenticator: jwt, Compiler: compiler, SupportedSigningAlgs: oidc.AllValidSigningAlgorithms()}
		if ca := jwt.Issuer.CertificateAuthority; ca != "" {
			if options.CAContentProvider, err = dynamiccertificates.NewStaticCAContent("issuer", []byte(ca)); err != nil {
				return err
			}
		}
		issuer, err := oidc.New(life, options)
		if err != nil {
			return err
		}
		a.issuers = append(a.issuers, issuer)
	}
	return nil
}

func readConfiguration(file string) (*apiserver.AuthenticationConfiguration, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	documents, err := yamlfile.Documents(text)
	if err != nil {
		return nil, err
	} else if len(documents) != 1 {
		return nil, fmt.Errorf("it has %d documents, and must have one AuthenticationConfiguration", len(documents))
	}
	scheme := runtime.NewScheme()
	install.Install(scheme)
	decoded, err := runtime.Decode(serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDecoder(), documents[0])
	config, ok := decoded.(*apiserver.AuthenticationConfiguration)
	switch {
	case runtime.IsStrictDecodingError(err):
		return nil, err
	case !ok:
		return nil, errors.Join(errors.New("it must hold an AuthenticationConfiguration of apiserver.config.k8s.io/v1"), err)
	}
	return config, err
}
