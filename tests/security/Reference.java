import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import java.util.HexFormat;
import javax.crypto.spec.SecretKeySpec;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.TrustManagerFactory;

/** What a real JVM says and writes. Each job does a whole batch, from the lines of the file named after it. */
public final class Reference {
    private Reference() {}

    public static void main(String[] arguments) throws IOException, GeneralSecurityException {
        for (String line : Files.readAllLines(Path.of(arguments[0]))) {
            String[] words = line.split(" ");
            switch (arguments[0]) {
                case "subjects" -> System.out.println(subject(words[0]));
                case "handshakes" -> System.out.println(connects(words[0], words[1], Integer.parseInt(words[2])));
                default -> store(words);
            }
        }
    }

    /** As Kafka's principal builder has it. Both are in hex. */
    private static String subject(String der) throws GeneralSecurityException {
        InputStream bytes = new ByteArrayInputStream(HexFormat.of().parseHex(der));
        X509Certificate certificate = (X509Certificate) CertificateFactory.getInstance("X.509").generateCertificate(bytes);
        return HexFormat.of().formatHex(certificate.getSubjectX500Principal().getName().getBytes(StandardCharsets.UTF_8));
    }

    /** With the settings of Kafka's DefaultSslEngineFactory. */
    private static boolean connects(String trusted, String host, int port) throws IOException, GeneralSecurityException {
        KeyStore store = empty("PKCS12");
        for (Certificate certificate : certificates(trusted)) {
            store.setCertificateEntry("ca" + store.size(), certificate);
        }
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLSv1.3");
        context.init(null, trust.getTrustManagers(), null);
        Socket tcp = new Socket(InetAddress.getLoopbackAddress(), port);
        try (SSLSocket tls = (SSLSocket) context.getSocketFactory().createSocket(tcp, host, port, true)) {
            SSLParameters parameters = tls.getSSLParameters();
            parameters.setEndpointIdentificationAlgorithm("HTTPS");
            tls.setSSLParameters(parameters);
            tls.startHandshake();
            return true;
        } catch (IOException refused) {
            return false;
        }
    }

    /** FILE TYPE STORE_PASSWORD KEY_PASSWORD ENTRY..., where an entry is `secret`, CA.pem, or NAME for NAME.pem and .key. */
    private static void store(String[] words) throws IOException, GeneralSecurityException {
        KeyStore store = empty(words[1]);
        char[] keyPassword = words[3].toCharArray();
        for (int at = 4; at < words.length; at++) {
            String entry = words[at];
            if (entry.equals("secret")) {
                store.setKeyEntry(entry, new SecretKeySpec(new byte[16], "AES"), keyPassword, null);
            } else if (entry.endsWith(".pem")) {
                store.setCertificateEntry(entry, certificates(entry)[0]);
            } else {
                String base64 = Files.readString(Path.of(entry + ".key")).replaceAll("-----.*-----", "");
                PKCS8EncodedKeySpec key = new PKCS8EncodedKeySpec(Base64.getMimeDecoder().decode(base64));
                store.setKeyEntry(entry, KeyFactory.getInstance("EC").generatePrivate(key), keyPassword, certificates(entry + ".pem"));
            }
        }
        try (OutputStream file = Files.newOutputStream(Path.of(words[0]))) {
            store.store(file, words[2].toCharArray());
        }
    }

    private static KeyStore empty(String type) throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance(type);
        store.load(null, null);
        return store;
    }

    private static Certificate[] certificates(String file) throws IOException, GeneralSecurityException {
        InputStream bytes = new ByteArrayInputStream(Files.readAllBytes(Path.of(file)));
        return CertificateFactory.getInstance("X.509").generateCertificates(bytes).toArray(new Certificate[0]);
    }
}
