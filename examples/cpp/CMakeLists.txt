cmake_minimum_required(VERSION 3.21)
project(feed_forward LANGUAGES CXX)

find_package(Opsmith REQUIRED)
opsmith_add_library(layers SCHEMA layers.yaml)

add_executable(feed_forward main.cpp)
target_link_libraries(feed_forward PRIVATE layers)
