# Table 3 of Kim, Lee and Sarikaya (2017), on public data. The published figures are for Cortana's.
title: The six systems of the SSDMN paper, on five SGD services
seeds: [0, 1]
mean: true
flags: -vstep 100 -vp 3
tasks:
  Flights_1:
    task: slot_tagging:sgd:Flights_1
    train: -vstep 250
  Buses_1: slot_tagging:sgd:Buses_1
  Hotels_3: slot_tagging:sgd:Hotels_3
  RentalCars_1: slot_tagging:sgd:RentalCars_1
  Restaurants_1:
    task: slot_tagging:sgd:Restaurants_1
    train: -vstep 160
systems:
  LSTM:
    preset: ssdmn/paper/lstm
    published: {Mean: 87.27}
  LSTM + LS:
    preset: ssdmn/paper/ls
    published: {Mean: 92.92}
  LSTM + PreLS:
    preset: ssdmn/paper/pre_ls
    published: {Mean: 93.36}
  MNs:
    preset: ssdmn/paper/mns
    published: {Mean: 90.80}
  MNs + S:
    preset: ssdmn/paper/mns_s
    published: {Mean: 92.13}
  SSDMNs:
    preset: ssdmn/paper/ssdmn
    published: {Mean: 95.17}
