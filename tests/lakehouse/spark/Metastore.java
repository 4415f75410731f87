import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.*;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** The Hive Metastore that comes with Spark, over Derby. Its own main method cannot bind to loopback. Tests only. */
public class Metastore {
  public static void main(String[] args) throws Exception {
    String port = args[0], folder = args[1];

    var conf = new HiveConf();
    conf.set("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true");
    conf.set("hive.metastore.warehouse.dir", "file://" + folder);
    conf.set("hive.metastore.schema.verification", "false");
    conf.set("hive.metastore.try.direct.sql", "false");
    conf.set("hive.metastore.disallow.incompatible.col.type.changes", "false");
    conf.set("datanucleus.schema.autoCreateAll", "true");
    conf.set("datanucleus.connectionPoolingType", "None");

    var handler = RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("tests", conf, false), false);
    var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(port)));
    new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(new TSetIpAddressProcessor<>(handler))).serve();
  }
}
