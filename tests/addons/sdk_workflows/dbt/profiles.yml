shop:
  target: test
  outputs:
    test:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('POSTGRES_PORT') | int }}"
      user: postgres
      password: ""
      dbname: "{{ env_var('SHOP_DATABASE') }}"
      schema: sales
