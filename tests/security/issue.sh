# shellcheck shell=sh
# Shell functions that make certificates with `openssl ca`, which alone can set both dates in every version.

cat > ca.cnf <<END
[ca]
default_ca = any
[any]
database = index
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
default_crl_days = 30
policy = policy
[policy]
commonName = optional
END
: > index

# [KEY=kind] [DIGEST=name] [FROM=date] [UNTIL=date] issue NAME ISSUER SUBJECT [EXTENSION...]
# writes NAME.pem and NAME.key. With no extension the certificate is X.509 v1, and its dates cannot be set.
# shellcheck disable=SC2086
issue() (
    name=$1 issuer=$2 subject=$3
    shift 3
    openssl req -new -nodes -newkey ${KEY:-ec -pkeyopt ec_paramgen_curve:P-256} -keyout "$name.key" -subj "$subject" -out request
    if [ $# = 0 ]; then
        signer="-CA $issuer.pem -CAkey $issuer.key"
        [ "$name" != "$issuer" ] || signer="-key $name.key"
        options="-config /dev/null -in request $signer ${DIGEST:+-$DIGEST} -days 30000 -out $name.pem"
        # The default before OpenSSL 3.2, and a flag since.
        openssl req -x509v1 $options || openssl req -x509 $options
        exit
    fi
    printf '%s\n' "$@" > extensions
    signer="-cert $issuer.pem"
    [ "$name" != "$issuer" ] || signer=-selfsign
    openssl ca -batch -notext -preserveDN -config ca.cnf $signer -keyfile "$issuer.key" -extfile extensions \
        ${DIGEST:+-md $DIGEST} -startdate "${FROM:-20200101000000Z}" -enddate "${UNTIL:-20990101000000Z}" -in request -out "$name.pem"
)
