variable "count" {
  default = 2
}

job "everything" {
  meta {
    owner = "shop"
  }

  group "mesh" {
    count = var.count

    network {
      mode = "bridge"
      port "metrics" {
        to = 9100
      }
    }

    service {
      name = "api"
      port = "8080"
      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name = "db"
              local_bind_port  = 5432
            }
          }
        }
      }
      check {
        name     = "health"
        type     = "http"
        path     = "/health"
        interval = "10s"
        timeout  = "2s"
        expose   = true
      }
    }

    task "api" {
      driver      = "docker"
      kill_signal = "SIGINT"
      config {
        image = "api:1"
        args  = ["--verbose", ""]
      }
      env {
        RETRIES = "0"
      }
      identity {
        env = true
      }
      identity {
        name = "other"
        aud  = ["example"]
      }
      artifact {
        source = "https://files.example/api.tgz"
      }
      template {
        data          = "level = 1"
        destination   = "local/api.conf"
        change_mode   = "signal"
        change_signal = "sighup"
      }
      template {
        data        = "A=1"
        destination = "local/env"
        env         = true
        wait {
          min = "2s"
          max = "9s"
        }
      }
    }
  }

  group "plain" {
    volume "data" {
      type   = "host"
      source = "data"
    }

    restart {
      render_templates = true
    }

    network {
      port "http" {
        static = 80
      }
    }

    task "web" {
      driver = "exec"
      config {
        command = "/bin/date"
      }
      volume_mount {
        volume      = "data"
        destination = "/data"
      }
      service {
        provider = "nomad"
        port     = "http"
        check {
          type     = "tcp"
          interval = "10s"
          timeout  = "2s"
        }
      }
      resources {
        cores      = 1
        memory_max = 900
        device "gpu" {}
      }
    }
  }
}
